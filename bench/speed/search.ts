// One search among many open approvals, and what it costs an agent that calls meanwhile.
import { deploy, FIREWALL, send } from '../deployment.js'
import { median } from './stats.js'

const OPEN = 5000
const AT_ONCE = 50
const TARGET_MS = 300

const refund = (n) => ({
  tool_name: 'payments.refund',
  run_id: `run-${n % 100}`,
  arguments: {
    order: `ORD-${100_000 + n}`,
    amount_cents: n,
    note: 'The parcel came late. '.repeat(10),
    ...(n % 2 && { password: 'masked' }),
  },
})

async function timed(work) {
  const startedAt = performance.now()
  await work()
  return performance.now() - startedAt
}

export async function search({ slack, report }) {
  const { server, token, hold } = await deploy(slack, {
    rules: [{ tool_name_glob: 'read', verdict: 'allow' }],
  })
  for (let first = 0; first < OPEN; first += AT_ONCE)
    await Promise.all(Array.from({ length: AT_ONCE }, (_, n) => hold(server.url, refund(first + n))))

  async function find(q, expected) {
    const { body } = await send(server.url, 'GET', `${FIREWALL}/approvals?q=${q}`)
    if (body.total !== expected) throw new Error(`${q} found ${body.total}, not ${expected}`)
  }
  const first = await timed(() => find('ord-100042', 1))
  report(
    `The first search of ${OPEN} open approvals`,
    `${first.toFixed(0)} ms`,
    `${TARGET_MS} ms`,
    first <= TARGET_MS,
  )
  for (const [q, expected] of [
    ['ord-104711', 1],
    ['parcel', OPEN],
  ]) {
    const times = []
    for (let round = 0; round < 11; round++) times.push(await timed(() => find(q, expected)))
    const ms = median(times)
    report(
      `Search of ${OPEN} open approvals that finds ${expected}`,
      `${ms.toFixed(0)} ms`,
      `${TARGET_MS} ms`,
      ms <= TARGET_MS,
    )
  }

  const evaluate = () =>
    send(server.url, 'POST', '/api/v1/firewall/evaluate', { token, body: { tool_name: 'read' } })
  const endsAt = Date.now() + 2000
  async function repeat(work) {
    const times = []
    while (Date.now() < endsAt) times.push(await timed(work))
    return times
  }
  const [waits] = await Promise.all([repeat(evaluate), repeat(() => find('ord-104711', 1))])
  report(
    'An evaluation beside searches',
    `${median(waits).toFixed(1)} ms, at worst ${Math.max(...waits).toFixed(0)} ms`,
  )
  await server.kill()
}
