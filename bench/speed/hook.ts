// What the Claude Code hook adds to a tool call that the policy allows, beside a Node that does nothing.
import { spawnSync } from 'node:child_process'
import { deploy } from '../deployment.js'
import { median } from './stats.js'

const ROUNDS = 40
const HOOK = ['dist/cli/main.js', 'hook', 'claude-code', '--wait', '5s']
const input = JSON.stringify({ hook_event_name: 'PreToolUse', tool_name: 'Read', tool_input: { path: 'a' } })

export async function hookStartUp({ slack, report }) {
  const { server, token } = await deploy(slack, { default_verdict: 'allow' })
  const env = { HOLDPOINT_URL: server.url, HOLDPOINT_KEY: token }

  function time(args, expected) {
    const startedAt = performance.now()
    const { status, stdout, stderr } = spawnSync(process.execPath, args, { env, input, encoding: 'utf8' })
    if (status !== 0 || stdout !== expected) throw new Error(`node ${args} answered: ${stdout}${stderr}`)
    return performance.now() - startedAt
  }
  const rounds = Array.from({ length: ROUNDS }, () => [time(HOOK, '{}\n'), time(['--eval', ''], '')])
  const [hook, bare] = [0, 1].map((column) => Math.round(median(rounds.map((round) => round[column]))))
  report('The hook, from start to answer', `${hook} ms (bare node: ${bare} ms)`)
  await server.kill()
}
