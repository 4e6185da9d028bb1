// Lists on a long history, against the same lists on a tenth of it.
import { randomUUID } from 'node:crypto'
import postgres from 'postgres'
import { deploy, FIREWALL, send } from '../deployment.js'
import { fillApprovals, fillEvents } from './history.js'
import { median } from './stats.js'

const READERS = 40

async function deployWith(slack, scale) {
  const deployment = await deploy(slack, { rules: [{ tool_name_glob: 'read', verdict: 'allow' }] })
  const { server, settings, hold } = deployment
  await hold(server.url, { tool_name: 'write', arguments: { table: 'invoices' } })
  await send(server.url, 'GET', `${FIREWALL}/events`)
  const sql = postgres(settings.DATABASE_URL, { max: 1 })
  await fillApprovals(sql, scale * 10_000)
  await fillEvents(sql, scale * 100_000)
  await sql`vacuum analyze`
  await sql.end()
  return deployment
}

export async function lists({ slack, report }) {
  const deployments = [await deployWith(slack, 1), await deployWith(slack, 10)]
  const queries = [
    'events?type=workspace_created',
    'events?verdict=deny',
    'events?agent=rare-agent',
    'events?tool=rare.tool',
    `events?since=${new Date().toISOString()}`,
    'approvals?state=all',
    'approvals?unreported=true',
  ]
  async function timeOf({ server }, query) {
    const startedAt = performance.now()
    const { status } = await send(server.url, 'GET', `${FIREWALL}/${query}`)
    if (status !== 200) throw new Error(`${query} answered ${status}`)
    return performance.now() - startedAt
  }
  for (const query of queries) {
    const times = [[], []]
    for (let round = 0; round < 31; round++) {
      for (const [index, deployment] of deployments.entries())
        times[index].push(await timeOf(deployment, query))
    }
    const [short, long] = times.map(median)
    const name = query.replace(/=\d.*/, '')
    report(
      `\`${name}\`, ten times the history`,
      `${(long / short).toFixed(2)} (${long.toFixed(1)} ms)`,
      2,
      long <= 2 * short,
    )
  }

  const { server, token } = deployments[1]
  const endsAt = Date.now() + 3000
  const statuses = []
  const repeat = async (work) => {
    while (Date.now() < endsAt) await work()
  }
  await Promise.all([
    ...Array.from({ length: READERS }, (_, n) =>
      repeat(() => timeOf(deployments[1], queries[n % queries.length])),
    ),
    repeat(async () => {
      const body = { tool_name: 'read', run_id: randomUUID() }
      statuses.push((await send(server.url, 'POST', '/api/v1/firewall/evaluate', { token, body })).status)
    }),
  ])
  const failed = statuses.filter((status) => status !== 200).length
  report(
    `Evaluations beside ${READERS} readers`,
    `${failed} of ${statuses.length} failed`,
    'None',
    failed === 0,
  )
  await Promise.all(deployments.map(({ server }) => server.kill()))
}
