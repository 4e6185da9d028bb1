// Runs the real Claude Code behind the hook, with a scripted model on loopback. It is not part of CI.
// Usage, after a build: npx tsx test/interop/claude-code.ts PATH_TO_CLAUDE
import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, symlinkSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { promisify } from 'node:util'
import { FIREWALL, newKey, send, startReplica } from '../../bench/deployment.js'
import { startProvider } from '../support/provider.js'

const exec = promisify(execFile)
const claude = resolve(process.argv[2] ?? assert.fail('give the path of the claude command'))
const root = realpathSync(mkdtempSync(join(tmpdir(), 'holdpoint-claude-')))
process.on('exit', () => rmSync(root, { recursive: true, force: true }))
const [project, outside] = [join(root, 'project'), join(root, 'outside')]
for (const directory of [project, outside]) mkdirSync(directory)
symlinkSync(outside, join(project, 'link'))

const { url } = await startReplica({
  HOLDPOINT_DATA_DIR: join(root, 'data'),
})
const api = async (method, path, body?) => (await send(url, method, FIREWALL + path, { body })).body
await api('PUT', '/policy', {
  rules: [
    { verdict: 'sanitize', sanitize: { presets: ['email'] } },
    {
      tool_name_glob: ['Write', 'Read'],
      args_match: { clauses: [{ field: 'target', op: 'path_within', value: ['.'] }] },
      verdict: 'allow',
    },
    { tool_name_glob: 'Write', verdict: 'deny' },
    { tool_name_glob: 'Bash', verdict: 'pending_approval', review: { editable: ['$.command'] } },
    { verdict: 'allow' },
  ],
})

/** The model makes the call that its prompt spells out, and then stops. */
let told = ''
let callCount = 0
const model = await startProvider(({ messages, tools }, response) => {
  if (!messages) return response.writeHead(404).end('{}')
  const history = JSON.stringify(messages)
  const isFirst = !history.includes('"tool_result"')
  const script = isFirst && tools?.length && /CALL:(\w+)/.exec(history)?.[1]
  if (!isFirst) told += history
  if (!script) return { text: 'done' }
  const { name, input } = JSON.parse(Buffer.from(script, 'hex').toString())
  return { text: 'On it', calls: [{ id: `toolu_${++callCount}`, name, arguments: JSON.stringify(input) }] }
})

const promptFor = (name, input) => `CALL:${Buffer.from(JSON.stringify({ name, input })).toString('hex')}`
const env = {
  ...{ PATH: process.env.PATH, HOME: root, TMPDIR: root },
  ...{ HOLDPOINT_URL: url, HOLDPOINT_KEY: await newKey(url, 'claude') },
  ...{ ANTHROPIC_BASE_URL: model.url, ANTHROPIC_API_KEY: 'made-up' },
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
}

async function run(name, input, { hook = ['--authoritative'], flags = [] } = {}) {
  told = ''
  const settings = await exec(process.execPath, [
    'dist/cli/main.js',
    'hook',
    'claude-code',
    '--print-settings',
    ...hook,
  ])
  const args = [
    '-p',
    promptFor(name, input),
    '--settings',
    settings.stdout,
    '--permission-mode',
    'default',
    ...flags,
  ]
  const running = exec(claude, args, { cwd: project, env, timeout: 90_000 })
  running.child.stdin.end()
  await running
}

const last = async (type) => (await api('GET', `/events?type=${type}&limit=1`)).events[0]
const contentOf = (name) =>
  existsSync(join(project, name)) ? readFileSync(join(project, name), 'utf8') : undefined
const write = (name, content, options?) => run('Write', { file_path: join(project, name), content }, options)

async function held() {
  for (let tries = 0; tries < 600; tries++, await sleep(100)) {
    const [approval] = (await api('GET', '/approvals')).approvals
    if (approval) return approval
  }
  assert.fail('no call was held')
}

const CHECKS = {
  async 'without --authoritative, an allowed write does not run under -p'() {
    await write('a.txt', 'one', { hook: [] })
    assert.equal((await last('evaluated')).verdict, 'allow')
    assert.equal(contentOf('a.txt'), undefined)
  },
  async 'with it, the write runs, and has a relative target and an outcome'() {
    await write('a.txt', 'one')
    const [evaluation, outcome] = [await last('evaluated'), await last('outcome')]
    assert.deepEqual([contentOf('a.txt'), evaluation.target], ['one', 'a.txt'])
    assert.deepEqual([outcome.call, outcome.status], [evaluation.call, 'succeeded'])
  },
  async 'a write through a link that leaves the project shows where it leads, and is denied'() {
    await write('link/b.txt', 'two')
    assert.deepEqual(
      [(await last('evaluated')).target, contentOf('link/b.txt')],
      [join(outside, 'b.txt'), undefined],
    )
    assert.match(told, /Holdpoint did not run this call/)
  },
  async "only the cleaned call runs, also where Claude Code's own permissions decide"() {
    await write('c.txt', 'ann@example.com', { hook: [], flags: ['--allowedTools', 'Write'] })
    assert.equal(contentOf('c.txt'), '[redacted:email]')
    assert.match(told, /Sensitive text/)
  },
  async "a reviewer's command runs, the model is told, and its failure is the outcome"() {
    const running = run('Bash', { command: 'echo 400 > d.txt' })
    const changes = [{ path: '$.command', value: 'echo 40 > d.txt; exit 3' }]
    const { amendment } = await api('PATCH', `/approvals/${(await held()).id}`, {
      decision: 'approved',
      changes,
    })
    await running
    const outcome = await last('outcome')
    assert.deepEqual(
      [contentOf('d.txt'), outcome.call, outcome.status],
      ['40\n', amendment.approval_id, 'failed'],
    )
    assert.match(told, /A reviewer changed this call/)
  },
  async 'a hold names the sub-agent that asked'() {
    const prompt = promptFor('Bash', { command: 'touch e.txt' })
    const running = run('Agent', { description: 'Touch a file', subagent_type: 'general-purpose', prompt })
    const { id, agent_reason } = await held()
    await api('PATCH', `/approvals/${id}`, { decision: 'rejected' })
    await running
    assert.match(agent_reason, /sub-agent general-purpose/)
    assert.equal(contentOf('e.txt'), undefined)
  },
}

console.log((await exec(claude, ['--version'], { env })).stdout.trim())
for (const [name, check] of Object.entries(CHECKS)) {
  const fault = await check().catch((error) => error)
  console.log(fault ? `FAIL ${name}\n${fault.message}` : `ok   ${name}`)
  if (fault) process.exitCode = 1
}
process.exit()
