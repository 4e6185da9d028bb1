// The fault checker: three replicas, racing agents and reviewers, and faults throughout.
// docs/reliability.md describes it.
import { setTimeout as sleep } from 'node:timers/promises'
import { parseArgs } from 'node:util'
import postgres from 'postgres'
import { startFakeSlack } from '../../test/support/fake-slack.js'
import { FIREWALL, newDatabase, newKey, send, startReplica } from '../deployment.js'
import { checkCards, checkDecisions, checkRuns } from './checks.js'
import { injectFaults } from './faults.js'
import { createRandom } from './random.js'
import { sabotagedBuild } from './sabotage.js'
import { live, policyOf } from './workload.js'

const { values: options } = parseArgs({
  options: {
    approvals: { type: 'string', default: '5000' },
    seed: { type: 'string', default: '1' },
    break: { type: 'string' },
  },
})
const AGENTS = 40
const SETTLE_SECONDS = 180

const slack = await startFakeSlack()
const settings = { ...slack.settings, DATABASE_URL: await newDatabase() }
const build = options.break && sabotagedBuild(options.break)
const start = (port?) => startReplica({ ...settings, PORT: port }, { main: build?.main })
const replicas = await Promise.all([start(), start(), start()])
const { url } = replicas[0]

const world = {
  slack,
  replicas,
  start,
  secret: 'the-first-signing-secret',
  history: { holds: new Map(), decisions: [], seen: [], runs: [], failures: [] },
}
await send(url, 'PUT', `${FIREWALL}/policy`, { body: policyOf(0) })
await send(url, 'PUT', `${FIREWALL}/settings`, { body: { approval_webhook_secret: world.secret } })
const keys = await Promise.all([0, 1, 2, 3].map((number) => newKey(url, `agent-${number}`)))

// At Slack's 50 updates a minute the cards would take hours, so the lanes' pace is forgiven as they go.
const pacing = postgres(settings.DATABASE_URL, { max: 1 })
setInterval(
  () =>
    pacing`update lanes set paced_until = 'epoch' where name in (
  select name from lanes where name like 'update:%' for update skip locked)`.catch(() => {}),
  100,
).unref()

const stopFaults = injectFaults(world, createRandom(`${options.seed} faults`))
let next = 0
await Promise.all(
  Array.from({ length: AGENTS }, async () => {
    while (next < Number(options.approvals)) {
      const number = next++
      await live(world, keys[number % keys.length], number, createRandom(`${options.seed} call ${number}`))
    }
  }),
)
const faults = await stopFaults()

async function readApprovals() {
  const all = new Map()
  for (let cursor = ''; cursor !== null; ) {
    const { body } = await send(url, 'GET', `${FIREWALL}/approvals?state=all&limit=500&cursor=${cursor}`)
    for (const approval of body.approvals) all.set(approval.id, approval)
    cursor = body.next_cursor
  }
  return all
}

/** Waits for a moment at which the outbox is empty and no deadline is near, so that nothing more will change. */
async function settle() {
  const sql = postgres(settings.DATABASE_URL)
  for (let second = 0; second < SETTLE_SECONDS; second++, await sleep(1000)) {
    const [{ busy }] = await sql`select exists (select from jobs) or exists (
      select from approvals where settled_at is null and deadline between now() - interval '10s' and now() + interval '1m') as busy`
    if (!busy) return
  }
}

await settle()
const approvals = await readApprovals()
const { history } = world
const violations = {
  claim: checkRuns(history, approvals),
  deadline: checkDecisions(history, approvals),
  outbox: checkCards(slack.messages, approvals),
  server: history.failures,
}
const states = {}
for (const { state } of approvals.values()) states[state] = (states[state] ?? 0) + 1
console.log(
  `Seed ${options.seed}: ${approvals.size} approvals ${JSON.stringify(states)}, ${history.runs.length} runs.`,
)
console.log(`Faults: ${JSON.stringify(faults)}`)
for (const [check, found] of Object.entries(violations)) {
  console.log(
    `${check}: ${found.length} violations`,
    ...found.slice(0, 3).map((violation) => `\n  ${violation}`),
  )
}
if (history.runs.length === 0) throw new Error('nothing ran, so nothing was checked')

// A build that was broken on purpose must be caught by the check of that name.
const passed = build ? violations[options.break].length > 0 : Object.values(violations).flat().length === 0
if (build) console.log(`The broken ${options.break} was ${passed ? '' : 'NOT '}caught.`)
process.exit(passed ? 0 : 1)
