// The traffic of coding agents through the relay and the gateway, on a 512 MB heap, beside another workspace's calls.
import { execFile } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { resolve } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { promisify } from 'node:util'
import { freePort } from '../../test/support/ports.js'
import { FIREWALL, newDatabase, newKey, send, startProcess, startReplica } from '../deployment.js'
import { quantile } from './stats.js'

const POLICY = { review: { max_pending: 1000 }, rules: [{ tool_name_glob: '*read', verdict: 'allow' }] }
const AGENT = '/api/v1/firewall'

async function deployFor(ends, { slack, nodeArgs }) {
  const PROBE_PORT = String(await freePort())
  const settings = {
    ...slack.settings,
    DATABASE_URL: await newDatabase(),
    HOLDPOINT_PRIVATE_NETWORKS: '127.0.0.1',
    PROBE_PORT,
  }
  const probe = ['--expose-gc', '--import', resolve('bench/speed/memory-probe.js')]
  const server = await startReplica(settings, {
    nodeArgs: ['--max-old-space-size=512', ...probe, ...nodeArgs],
  })
  const { url } = server
  const admin = (await send(url, 'POST', '/api/workspaces', { body: { name: 'busy' } })).body.admin_token
  for (const token of [undefined, admin])
    await send(url, 'PUT', `${FIREWALL}/policy`, { token, body: POLICY })
  for (const kind of ['openai', 'mcp']) {
    const body = { kind, url: ends.url, agents: ['*'], wait_seconds: 8, headers: { 'X-Key': 'made-up-key' } }
    await send(url, 'PUT', `/api/workspace/upstreams/${kind}`, { token: admin, body })
  }
  const tokens = []
  while (tokens.length < 30) tokens.push(await newKey(url, `agent-${tokens.length}`, 'gateway', admin))
  const token = await newKey(url, 'bystander')

  async function run({ keys, ...load }) {
    const path = load.model ? 'relay/openai/chat/completions' : 'mcp/mcp'
    const options = JSON.stringify({ url: `${url}${AGENT}/${path}`, tokens: tokens.slice(0, keys), ...load })
    return JSON.parse(
      (await promisify(execFile)(process.execPath, ['bench/speed/traffic-agents.js', options])).stdout,
    )
  }

  /** The times of 10 kB calls, which start on a schedule so that a stall delays all those that fall into it. */
  async function timeCallsDuring(work) {
    let isDone = false
    const result = work.finally(() => (isDone = true))
    async function call() {
      const body = { tool_name: 'read', arguments: { id: randomUUID(), text: 'some text '.repeat(1000) } }
      const startedAt = performance.now()
      const { status } = await send(url, 'POST', `${AGENT}/evaluate`, { token, body })
      if (status !== 200) throw new Error(`the bystander got ${status}`)
      return performance.now() - startedAt
    }
    const calls = []
    for (; !isDone; await sleep(40)) calls.push(call())
    return { endings: await result, times: await Promise.all(calls) }
  }

  const inUse = async () => Number(await (await fetch(`http://127.0.0.1:${PROBE_PORT}`)).text())
  const pending = async () =>
    (await send(url, 'GET', `${FIREWALL}/approvals?limit=1`, { token: admin })).body.total
  const setUpstream = (body) => send(url, 'PUT', '/api/workspace/upstreams/openai', { token: admin, body })
  return { server, run, timeCallsDuring, inUse, pending, setUpstream }
}

export async function traffic(context) {
  const { report } = context
  const ends = await startProcess([resolve('bench/speed/traffic-ends.js')])
  const { server, run, timeCallsDuring, inUse, pending, setUpstream } = await deployFor(ends, context)
  const warmUp = [{ model: 'read-500-0', promptBytes: 480_000 }, { resultBytes: 1e6 }]
  await timeCallsDuring(
    Promise.all([sleep(4000), ...warmUp.map((load) => run({ ...load, count: 10, keys: 10 }))]),
  )
  const quiet = (await timeCallsDuring(sleep(4000))).times

  for (const [name, share, load] of [
    [
      '150 streams at 50 tokens a second, with 480 kB requests: p95',
      0.95,
      { count: 150, model: 'read-500-50', promptBytes: 480_000 },
    ],
    ['100 gateway results of 1 MB: median', 0.5, { count: 100, resultBytes: 1e6 }],
  ]) {
    const { endings, times } = await timeCallsDuring(run({ ...load, keys: 30 }))
    const [loaded, calm] = [times, quiet].map((each) => quantile(each, share))
    const figures = `${(loaded / calm).toFixed(1)} (${loaded.toFixed(0)} ms and ${calm.toFixed(1)} ms) ${JSON.stringify(endings)}`
    report(
      `${name} of another workspace's call ÷ quiet`,
      figures,
      5,
      loaded <= 5 * calm && endings.whole === load.count,
    )
  }

  // To tell the model of a refusal, the relay must keep the request for as long as its reply is held.
  for (const [on_refusal, most] of [
    ['error', 0.1],
    ['tell_model', 1.1],
  ]) {
    await setUpstream({ on_refusal })
    const [before, earlier] = [await inUse(), await pending()]
    const holding = run({ count: 100, keys: 30, model: 'write-10-0', promptBytes: 2e6 })
    while ((await pending()) < earlier + 100) await sleep(200)
    const kept = ((await inUse()) - before) / 200
    const work = `100 held replies, on_refusal ${on_refusal}: memory kept ÷ their requests of 2 MB`
    report(work, kept.toFixed(2), `under ${most}`, kept < most)
    await holding
  }
  await Promise.all([server.kill('SIGTERM'), ends.kill()])
}

/** A process's peak never falls, so each load has a server of its own. */
export async function longReplies(context) {
  const { report } = context
  const ends = await startProcess([resolve('bench/speed/traffic-ends.js')])
  for (const [name, load, target, wanted] of [
    [
      '60 streamed replies of 16,000 tokens',
      { count: 60, keys: 30, model: 'read-16000-0' },
      'All arrive',
      ['whole'],
    ],
    [
      '12 endless replies to one key',
      { count: 12, keys: 1, model: 'read-0-0' },
      'Each is cut with an error',
      ['upstream_failed', 'too_many_requests'],
    ],
    [
      "One key's 60 results of 10 MB",
      { count: 60, keys: 1, resultBytes: 1e7 },
      'Each arrives, or gets 429',
      ['whole', '429'],
    ],
  ]) {
    const { server: fresh, run: runOnFresh } = await deployFor(ends, context)
    const idle = fresh.megabytes('VmRSS')
    const endings = await runOnFresh(load)
    const peak = fresh.hasCrashed() ? Number.NaN : fresh.megabytes('VmHWM')
    const isMet = peak > 0 && Object.keys(endings).every((ending) => wanted.includes(ending))
    report(
      `${name}: peak memory ÷ idle`,
      `${(peak / idle).toFixed(1)} (${Math.round(peak)} MB) ${JSON.stringify(endings)}`,
      target,
      isMet,
    )
    await fresh.kill('SIGTERM')
  }
  await ends.kill()
}
