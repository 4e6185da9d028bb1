// Latency and memory. Memory is read from /proc, so these need Linux.
import { writeFileSync } from 'node:fs'
import { Agent, get } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import postgres from 'postgres'
import { deploy, send, startReplica } from '../deployment.js'
import { median, quantile } from './stats.js'

export async function clickLatency({ slack, report }) {
  const [WARM_UP, CLICKS, CHANNELS] = [100, 500, 100]
  const rules = Array.from({ length: CHANNELS }, (_, n) => ({
    tool_name_glob: `t${n}`,
    verdict: 'pending_approval',
    review: { channel: `C${n}` },
  }))
  const { settings, server, token, hold } = await deploy(slack, { rules })
  const other = await startReplica(settings)
  const times = []
  for (let number = 0; number < WARM_UP + CLICKS; number++) {
    const id = await hold(other.url, { tool_name: `t${number % CHANNELS}`, arguments: { number } })
    const poll = send(other.url, 'GET', `/api/v1/firewall/approvals/${id}?wait=30`, { token })
    do await sleep(25)
    while (!JSON.stringify(slack.messages.at(-1) ?? '').includes(id))
    const startedAt = performance.now()
    const click = slack.deliver(server.url, slack.press(slack.messages.at(-1), 'approve', 'U0ADMIN'))
    if ((await poll).body.state !== 'approved') throw new Error('the click did not approve')
    if (number >= WARM_UP) times.push(performance.now() - startedAt)
    await click
  }
  const p99 = quantile(times, 0.99)
  report(
    'Click to poll, on another replica',
    `p99 ${p99.toFixed(0)} ms (median ${median(times).toFixed(0)})`,
    'p99 under 50 ms',
    p99 < 50,
  )
  await Promise.all([server.kill(), other.kill()])
}

export async function parkedPolls({ slack, report }) {
  const POLLS = 10_000
  const { settings, server: holder, token, hold } = await deploy(slack, {})
  const ids = []
  while (ids.length < POLLS) {
    const batch = Array.from({ length: 100 }, (_, n) =>
      hold(holder.url, { tool_name: 't', arguments: { n: ids.length + n } }),
    )
    ids.push(...(await Promise.all(batch)))
  }
  await holder.kill()

  const server = await startReplica(settings)
  await sleep(10_000)
  const idle = server.megabytes('VmRSS')
  report('Idle process', `${Math.round(idle)} MB`, 'under 150 MB', idle < 150)

  const options = { agent: new Agent(), headers: { authorization: `Bearer ${token}` } }
  let answered = 0
  for (const [index, id] of ids.entries()) {
    get(`${server.url}/api/v1/firewall/approvals/${id}?wait=55`, options, () => answered++).on(
      'error',
      () => answered++,
    )
    if (index % 100 === 0) await sleep(50)
  }
  await sleep(8000)
  const more = server.megabytes('VmRSS') - idle
  const sql = postgres(settings.DATABASE_URL)
  const [{ count }] =
    await sql`select count(*) - 1 as count from pg_stat_activity where datname = current_database()`
  if (answered) throw new Error(`${answered} polls did not stay parked; check ulimit -n`)
  report(
    '10,000 parked polls',
    `${Math.round(more)} MB more; ${count} database connections`,
    'under 250 MB more',
    more < 250,
  )
  await Promise.all([server.kill(), sql.end()])
}

export async function largeArguments({ slack, report }) {
  const { settings, server: first, hold } = await deploy(slack, {})
  await first.kill()
  async function measure(bytes) {
    const server = await startReplica(settings)
    const callOf = (size) => ({
      tool_name: 't',
      run_id: `${Math.random()}`,
      arguments: {
        rows: Array.from({ length: size / 50 }, (_, id) => ({
          id: 100_000 + id,
          email: 'someone-else@example.com',
        })),
      },
    })
    await hold(server.url, callOf(1000))
    await sleep(3000)
    const before = server.megabytes('VmRSS')
    writeFileSync(`/proc/${server.pid}/clear_refs`, '5')
    const times = []
    for (let round = 0; round < 9; round++, await sleep(1100)) {
      const body = JSON.stringify(callOf(bytes))
      const startedAt = performance.now()
      if (!(await hold(server.url, body))) throw new Error('the call was not held')
      times.push(performance.now() - startedAt)
    }
    const peak = server.megabytes('VmHWM') - before
    await server.kill('SIGTERM')
    return { ms: median(times), peak }
  }
  const [small, large] = [await measure(100_000), await measure(1_000_000)]
  for (const [what, field, unit] of [
    ['Time', 'ms', 'ms'],
    ['Peak memory', 'peak', 'MB'],
  ]) {
    const ratio = large[field] / small[field]
    report(
      `${what} to hold 1 MB ÷ 100 kB`,
      `${ratio.toFixed(1)} (${large[field].toFixed(0)} and ${small[field].toFixed(0)} ${unit})`,
      'about 10 at most',
      ratio <= 10,
    )
  }
}
