// Runs the real Claude Code and Codex through the relay, with a scripted model on loopback. It is not part of CI.
// Usage, after a build: npx tsx test/interop/relay.ts claude-code=PATH_TO_CLAUDE codex=PATH_TO_CODEX
import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { promisify } from 'node:util'
import { FIREWALL, newKey, send, startReplica } from '../../bench/deployment.js'
import { codexSnippet, RELAY_PATH } from '../../src/protocol/schemas/upstream.js'
import { SSE, startProvider, streamOf } from '../support/provider.js'

const exec = promisify(execFile)
const scratch = mkdtempSync(join(tmpdir(), 'holdpoint-relay-'))
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }))

const { url } = await startReplica({
  HOLDPOINT_DATA_DIR: join(scratch, 'data'),
  HOLDPOINT_PRIVATE_NETWORKS: '127.0.0.1',
})
const api = async (method, path, body?) => (await send(url, method, FIREWALL + path, { body })).body
await api('PUT', '/policy', {
  rules: [{ verdict: 'pending_approval', review: { editable: ['$.command', '$.cmd'] } }],
})
const pending = async () => (await api('GET', '/approvals')).approvals

async function decide(decision, afterMs = 0) {
  for (let tries = 0; tries < 600; tries++, await sleep(100)) {
    const [approval] = await pending()
    if (approval) return sleep(afterMs).then(() => api('PATCH', `/approvals/${approval.id}`, decision))
  }
  assert.fail('no call was held')
}
const REJECT = { decision: 'rejected', reason: 'not today' }

/** The model gives each reply of `script` in turn, and then says "done". `asked` has its requests. */
let [script, asked, callCount] = [[], [], 0]
const model = await startProvider((body, response, replyOf) => {
  if (!body.messages && !body.input) return response.writeHead(404).end('{}')
  if (!body.tools?.length) return { text: 'A title' }
  const reply = script[asked.push(JSON.stringify(body)) - 1] ?? { text: 'done' }
  return typeof reply === 'function' ? reply(response, replyOf) : reply
})

const CLIS = {
  'claude-code': {
    upstream: { kind: 'anthropic', url: model.url },
    args: ['-p', 'Go', '--permission-mode', 'default', '--allowedTools', 'Bash'],
    shell: ['Bash', 'command'],
  },
  codex: {
    upstream: { kind: 'openai', url: `${model.url}/v1` },
    args: [
      'exec',
      '--dangerously-bypass-approvals-and-sandbox',
      '--skip-git-repo-check',
      '-m',
      'gpt-5',
      'Go',
    ],
    shell: ['exec_command', 'cmd'],
  },
}

async function checksFor(name, command) {
  const { upstream, args, shell } = CLIS[name]
  const [home, key] = [join(scratch, name), await newKey(url, name)]
  const project = join(home, 'project')
  for (const directory of [project, join(home, '.codex')]) mkdirSync(directory, { recursive: true })
  const env = {
    ...{ PATH: process.env.PATH, HOME: home, OPENAI_API_KEY: key, ANTHROPIC_API_KEY: key },
    ANTHROPIC_BASE_URL: `${url}${RELAY_PATH}/${name}`,
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    // Whatever a client would send elsewhere goes to the scripted model, as its proxy.
    ...{ HTTPS_PROXY: model.url, HTTP_PROXY: model.url, NO_PROXY: '127.0.0.1' },
  }
  console.log(`${name}: ${(await exec(command, ['--version'], { env })).stdout.trim()}`)

  /** Resolves with all that the client printed. */
  async function run(replies, settings = {}) {
    ;[script, asked] = [replies, []]
    const body = { ...upstream, agents: ['*'], wait_seconds: null, on_refusal: null, ...settings }
    const view = (await send(url, 'PUT', `/api/workspace/upstreams/${name}`, { body })).body
    writeFileSync(join(home, '.codex/config.toml'), codexSnippet(view))
    const running = exec(command, args, { cwd: project, env, timeout: 90_000 })
    running.child.stdin.end()
    const { stdout, stderr, killed } = await running.catch((failure) => failure)
    assert.ok(!killed, 'the client did not end')
    return stdout + stderr
  }
  const running = (line, text = '') => ({
    text,
    calls: [{ id: `call_${++callCount}`, name: shell[0], arguments: JSON.stringify({ [shell[1]]: line }) }],
  })
  const exists = (file) => existsSync(join(project, file))

  async function survivesRejection(file, text) {
    const [printed] = await Promise.all([
      run([running(`touch ${file}`, text), running(`touch ${file}-instead`, text)]),
      decide(REJECT).then(() => decide({ decision: 'approved' })),
    ])
    assert.match(printed, /done/)
    assert.match(asked[1], /not today/)
    assert.deepEqual([exists(file), exists(`${file}-instead`), asked.length], [false, true, 3])
  }

  return {
    'the model reads a rejection, and its next call runs': () => survivesRejection('a', 'On it'),
    'so it does when its replies begin with the call': () => survivesRejection('b', ''),
    async "a held command waits past a ping, and runs with a reviewer's change"() {
      const changes = [{ path: `$.${shell[1]}`, value: 'echo 40 > c' }]
      await Promise.all([run([running('echo 400 > c')]), decide({ decision: 'approved', changes }, 6000)])
      assert.equal(readFileSync(join(project, 'c'), 'utf8'), '40\n')
    },
    async 'after a wait that ran out, the retry finds the one card, and the call runs'() {
      await Promise.all([
        run([running('touch d')], { wait_seconds: 3 }),
        decide({ decision: 'approved' }, 4000),
      ])
      assert.deepEqual([exists('d'), asked.length, await pending()], [true, 2, []])
    },
    async 'with on_refusal: error, the user reads why, and the model is not asked again'() {
      const replies = [running('touch e'), running('touch f')]
      const [printed] = await Promise.all([run(replies, { on_refusal: 'error' }), decide(REJECT)])
      assert.match(printed, /not today/)
      assert.deepEqual([exists('e'), asked.length, await pending()], [false, 1, []])
    },
    ...(name === 'claude-code' && {
      async 'a call that max_tokens cut off posts no card, and the turn goes on'() {
        const cut = (response, replyOf) => {
          const { events } = replyOf({
            calls: [{ id: 'cut', name: 'Bash', arguments: '{"command":"touch g' }],
          })
          const text = streamOf(events).replace('reason":"tool_use', 'reason":"max_tokens')
          return response.writeHead(200, SSE).end(text)
        }
        assert.match(await run([cut]), /done/)
        assert.deepEqual([exists('g'), await pending()], [false, []])
      },
      async 'a wrong provider key is not retried as an outage'() {
        const refuse = (response) => response.writeHead(401).end()
        assert.match(await run(Array(20).fill(refuse)), /an admin must renew/)
        assert.equal(asked.length, 1)
      },
    }),
  }
}

for (const [name, command] of process.argv.slice(2).map((word) => word.split('='))) {
  for (const [title, check] of Object.entries(await checksFor(name, resolve(command)))) {
    const fault = await check().catch((error) => error)
    console.log(fault ? `FAIL ${title}\n${fault.message}` : `ok   ${title}`)
    if (fault) process.exitCode = 1
    for (const { id } of await pending()) await api('PATCH', `/approvals/${id}`, REJECT)
  }
}
process.exit()
