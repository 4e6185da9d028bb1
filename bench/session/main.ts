// How many cards a long coding session makes under the shipped policy, through the real hook and a real server. The
// reviewer approves every card, for the session where that is offered. No call is really run.
// Usage, after a build: npx tsx bench/session/main.ts
import { mkdirSync, mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { parse } from 'yaml'
import { createClient } from '../../src/client/client.js'
import { answerHook } from '../../src/client/hooks/hook.js'
import { claudeCode } from '../../src/client/hooks/hosts/claude-code.js'
import { makeProject } from '../../test/support/project.js'
import { FIREWALL, newKey, send, startReplica } from '../deployment.js'
import { CALLS, FILES } from './calls.js'

const TARGET = 10

const scratch = mkdtempSync(join(tmpdir(), 'holdpoint-session-'))
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }))
mkdirSync(join(scratch, 'home'))
const { root } = makeProject(join(scratch, 'home'), FILES)
const { url } = await startReplica({ HOLDPOINT_DATA_DIR: join(scratch, 'data') })
const api = (method, path, body?) => send(url, method, FIREWALL + path, { body })
await api('PUT', '/policy', parse(readFileSync('examples/policies/coding-agents.yaml', 'utf8')))

const hook = {
  host: claudeCode,
  client: createClient({ url, key: await newKey(url, 'agent') }),
  running: { remember() {}, take: () => undefined },
  ...{ environment: {}, authoritative: true, signal: new AbortController().signal, waitMs: 30_000 },
}

let [cards, denied] = [0, 0]
for (const [tool_name, tool_input] of CALLS) {
  const event = { hook_event_name: 'PreToolUse', session_id: 'session', cwd: root, tool_name, tool_input }
  const answering = answerHook(hook, JSON.stringify(event).replaceAll('$ROOT', root))
  let answer
  while (!answer) {
    answer = await Promise.race([answering, sleep(100)])
    for (const { id, effects } of answer ? [] : (await api('GET', '/approvals')).body.approvals) {
      const approve = (more) => api('PATCH', `/approvals/${id}`, { decision: 'approved', ...more })
      const isStanding = (await approve({ standing: '8h' })).status === 200
      if (!isStanding) await approve({})
      const what =
        effects?.runs.join('; ') || `${tool_name} ${effects?.writes.join(' ') || effects?.reads.join(' ')}`
      console.log(`${++cards}. ${isStanding ? 'For the session' : 'Once'}: ${what.split('\n')[0]}`)
    }
  }
  if (answer.hookSpecificOutput.permissionDecision !== 'allow') denied++
}
const rate = (100 * cards) / CALLS.length
console.log(
  `\n${CALLS.length} calls, ${cards} cards, ${denied} denied: ${rate.toFixed(1)} cards for 100 calls (target: ${TARGET})`,
)
process.exit(rate <= TARGET && denied === 0 ? 0 : 1)
