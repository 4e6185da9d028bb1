// What the Claude Code hook adds to a tool call that the policy allows, beside a Node that does nothing.
//   HOLDPOINT_URL=… HOLDPOINT_KEY=… node bench/hook-startup.js
// The gate's policy must allow the tool `Read`.
import { spawnSync } from 'node:child_process'
import { availableParallelism, cpus } from 'node:os'
import { fileURLToPath } from 'node:url'

const ROUNDS = 40
const BIN = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url))
const input = JSON.stringify({
  hook_event_name: 'PreToolUse',
  tool_name: 'Read',
  tool_input: { file_path: 'a.txt' },
})

const cases = [
  { name: 'bare node', args: ['--eval', ''], expected: '' },
  { name: 'the hook, loaded only', args: [BIN, 'hook', 'claude-code', '--print-settings'], expected: '{\n' },
  { name: 'the hook, an allowed call', args: [BIN, 'hook', 'claude-code', '--wait', '1s'], expected: '{}\n' },
].map((each) => ({ ...each, times: [] }))

// Interleaved, so that whatever else the machine does falls on each case alike.
for (let round = 0; round < ROUNDS; round++) {
  for (const { name, args, expected, times } of cases) {
    const startedAt = performance.now()
    const { status, stdout, stderr } = spawnSync(process.execPath, args, { input, encoding: 'utf8' })
    times.push(performance.now() - startedAt)
    if (status !== 0 || !stdout.startsWith(expected)) throw new Error(`${name} answered: ${stdout}${stderr}`)
  }
}

console.log(
  `Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0].model}, ${ROUNDS} rounds`,
)
const summaries = cases.map(({ name, times }) => {
  const at = (share) => Math.round(times.toSorted((a, b) => a - b)[Math.floor(ROUNDS * share)])
  return [name, { 'fastest ms': at(0), 'median ms': at(0.5), 'p90 ms': at(0.9) }]
})
console.table(Object.fromEntries(summaries))
