// Real processes on loopback, for the benchmarks and the fault checker.
import { spawn } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { openSync, readFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { resolve } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import postgres from 'postgres'
import { freePort } from '../test/support/ports.js'

const ROOT = 'root-token-for-benchmarks-0123456789'
export const FIREWALL = '/api/workspace/firewall'

/** BENCH_LOG names a file for the servers' logs. */
const log = process.env.BENCH_LOG ? openSync(process.env.BENCH_LOG, 'a') : 'ignore'

const children = new Set()
process.on('exit', () => {
  for (const child of children) child.kill('SIGKILL')
})

export async function newDatabase() {
  const server = process.env.TEST_DATABASE_URL
  if (!server) throw new Error('run this through .ci/with-postgres, as the npm scripts do')
  const name = `bench_${randomBytes(4).toString('hex')}`
  const admin = postgres(server)
  await admin.unsafe(`create database ${name}`).finally(() => admin.end())
  return Object.assign(new URL(server), { pathname: name }).href
}

/** Starts a Node program that listens on PORT, and waits until it answers. */
export async function startProcess(args, settings = {}) {
  const PORT = String(settings.PORT ?? (await freePort()))
  const env = { PATH: process.env.PATH, ...settings, PORT }
  const child = spawn(process.execPath, args, { env, cwd: tmpdir(), stdio: ['ignore', log, 'inherit'] })
  children.add(child)
  const exited = once(child, 'exit')
  const url = `http://127.0.0.1:${PORT}`
  while (!(await fetch(`${url}/healthz`).catch(() => false))) {
    if (child.exitCode !== null) throw new Error('the process stopped as it started')
    await sleep(50)
  }
  return {
    url,
    port: PORT,
    pid: child.pid,
    hasCrashed: () => child.exitCode !== null,
    /** A memory figure of /proc, such as VmRSS, in MB. */
    megabytes: (field) =>
      Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${child.pid}/status`, 'utf8'))[1]) /
      1024,
    async kill(signal = 'SIGKILL') {
      child.kill(signal)
      await exited
    },
  }
}

export function startReplica(settings, { main = 'dist/cli/main.js', nodeArgs = [] } = {}) {
  const secrets = { HOLDPOINT_ADMIN_TOKEN: ROOT, HOLDPOINT_ENCRYPTION_KEY: 'ab'.repeat(32) }
  return startProcess([...nodeArgs, resolve(main), 'serve'], { ...secrets, ...settings })
}

export async function send(url, method, path, { token = ROOT, body = undefined, headers = {} } = {}) {
  const response = await fetch(url + path, {
    method,
    headers: { authorization: `Bearer ${token}`, ...headers },
    body: typeof body === 'string' ? body : JSON.stringify(body),
    signal: AbortSignal.timeout(120_000),
  })
  const text = await response.text()
  const isJson = /^application\/json\b/.test(response.headers.get('content-type'))
  return { status: response.status, text, body: isJson ? JSON.parse(text) : undefined }
}

export async function newKey(url, name, role = 'gateway', admin = ROOT) {
  return (await send(url, 'POST', '/api/workspace/keys', { token: admin, body: { name, role } })).body.token
}

/** One replica on a new database, with this policy and an agent's key. */
export async function deploy(slack, policy) {
  const settings = { ...slack.settings, DATABASE_URL: await newDatabase() }
  const server = await startReplica(settings)
  await send(server.url, 'PUT', `${FIREWALL}/policy`, {
    body: { review: { max_pending: 100_000 }, ...policy },
  })
  const token = await newKey(server.url, 'agent')
  const hold = async (url, body) =>
    (await send(url, 'POST', '/api/v1/firewall/evaluate', { token, body })).body.approval_id
  return { settings, server, token, hold }
}
