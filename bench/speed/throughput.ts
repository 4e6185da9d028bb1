// Requests a second, as ratios within one run: the machine's speed changes more than the code's does.
import { randomUUID } from 'node:crypto'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import autocannon from 'autocannon'
import postgres from 'postgres'
import { FIREWALL, newDatabase, newKey, send, startProcess, startReplica } from '../deployment.js'
import { median } from './stats.js'

const EVALUATE = '/api/v1/firewall/evaluate'

const callTo = (tool_name) => ({
  tool_name,
  arguments: {
    connection: 'prod',
    table: 'invoices',
    sql: 'UPDATE invoices SET status = $1 WHERE id = $2',
    id: randomUUID(),
  },
})

/** The rule that the allowed call meets comes last. */
function policyWith(ruleCount) {
  const args_match = { clauses: [{ path: '$.connection', op: 'eq', value: 'prod' }] }
  const others = Array.from({ length: ruleCount - 1 }, (_, index) => ({
    tool_name_glob: `service${index}.*`,
    args_match,
    verdict: 'deny',
  }))
  return {
    review: { max_pending: 10_000_000, expires_in: '7d' },
    rules: [...others, { tool_name_glob: 'db.read', args_match, verdict: 'allow' }],
  }
}

async function rate({ url, token, path, tool, status }, seconds) {
  const post = {
    method: 'POST',
    setupRequest: (request) => ({ ...request, body: JSON.stringify(callTo(tool)) }),
  }
  const result = await autocannon({
    url,
    connections: 32,
    duration: seconds,
    headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
    requests: [{ path, ...(tool && post) }],
  })
  const answered = result.statusCodeStats[status]?.count ?? 0
  if (result.errors || answered !== result.requests.total)
    throw new Error(`${path}: ${JSON.stringify(result.statusCodeStats)}`)
  return answered / result.duration
}

async function workloadsOf(url, ruleCount, admin?) {
  await send(url, 'PUT', `${FIREWALL}/policy`, { token: admin, body: policyWith(ruleCount) })
  const token = await newKey(url, 'agent', 'gateway', admin)
  const hold = async () =>
    (await send(url, 'POST', EVALUATE, { token, body: callTo('db.write') })).body.approval_id
  return {
    hold,
    allowed: async () => ({ url, token, path: EVALUATE, tool: 'db.read', status: 200 }),
    held: async () => ({ url, token, path: EVALUATE, tool: 'db.write', status: 400 }),
    poll: async () => ({ url, token, path: `/api/v1/firewall/approvals/${await hold()}`, status: 200 }),
  }
}

/** Runs each workload in turn, a round for warming up and then `rounds` that count. */
async function alternate(workloads, { rounds, seconds, slack }, afterRound = async () => {}) {
  const echo = await startProcess([resolve('bench/speed/echo.js')])
  const all = { echo: async () => ({ url: echo.url, path: '/', tool: 'db.read', status: 200 }), ...workloads }
  const rates = Object.fromEntries(Object.keys(all).map((name) => [name, []]))
  for (let round = 0; round <= rounds; round++) {
    for (const [name, workload] of Object.entries(all)) {
      const measured = await rate(await workload(), seconds)
      if (round > 0) rates[name].push(measured)
    }
    slack.calls.length = 0
    await afterRound()
  }
  await echo.kill()
  return (name, base) => {
    const ratios = rates[name].map((measured, round) => measured / rates[base][round])
    const [low, high] = [Math.min(...ratios), Math.max(...ratios)].map((ratio) => ratio.toFixed(2))
    return {
      ratio: median(ratios),
      text: `${median(ratios).toFixed(2)} (${low}–${high}; ${Math.round(median(rates[name]))}/s)`,
    }
  }
}

/** Copies one real approval and its event. A tenth of the approvals stay pending. */
async function fill(sql) {
  await sql`insert into approvals (id, workspace_id, agent, call_hash, intent_hash, has_call_id, args_hash, sealed_arguments,
      bound, agent_notes, ruling, terms, policy_version, expires_at, deadline, state, claimed_at, settled_at)
    select left(md5(n::text), 24), workspace_id, agent, md5(n::text) || md5('a'), md5(n::text) || md5('b'), false, args_hash,
      sealed_arguments, bound, agent_notes, ruling, terms, policy_version, expires_at, deadline,
      case n % 10 when 0 then 'pending' when 1 then 'rejected' else 'approved' end,
      case when n % 10 > 1 then now() end, case when n % 10 > 0 then now() end
    from approvals, generate_series(1, 100000) n`
  await sql`insert into events (workspace_id, type, call, actor, agent, tool, verdict, detail, sealed_copy)
    select workspace_id, type, left(md5(n::text), 24), actor, agent, tool, verdict, detail, sealed_copy
    from events, generate_series(1, 1000000) n where type = 'evaluated'`
  await sql`vacuum analyze`
  await sql`checkpoint`
}

export async function throughput(context) {
  const { slack, report, nodeArgs } = context
  const urls = [await newDatabase(), await newDatabase()]
  const servers = await Promise.all(
    urls.map((DATABASE_URL) => startReplica({ ...slack.settings, DATABASE_URL }, { nodeArgs })),
  )
  const [emptySql, fullSql] = urls.map((url) => postgres(url, { max: 1 }))
  const [empty, full] = await Promise.all(servers.map(({ url }) => workloadsOf(url, 10)))
  const { admin_token } = (
    await send(servers[0].url, 'POST', '/api/workspaces', { body: { name: 'many rules' } })
  ).body
  const manyRules = await workloadsOf(servers[0].url, 1000, admin_token)
  await full.hold()
  await fill(fullSql)

  const workloads = {
    allowed: empty.allowed,
    manyRules: manyRules.allowed,
    fullAllowed: full.allowed,
    poll: empty.poll,
    fullPoll: full.poll,
    held: empty.held,
    fullHeld: full.held,
  }
  const compare = await alternate(workloads, context, () => emptySql`truncate approvals, events, jobs, cards`)
  report('Express JSON echo', compare('echo', 'echo').text.replace(/.*; |\)/g, ''))
  for (const [work, name, base, target] of [
    ['Allowed call, logged ÷ echo', 'allowed', 'echo', 0.6],
    ['Held call, card queued ÷ echo', 'held', 'echo', 0.5],
    ['Poll ÷ echo', 'poll', 'echo', 0.8],
    ['Allowed call, 1,000 rules ÷ 10 rules', 'manyRules', 'allowed', 0.9],
    ['Allowed call, full database ÷ empty', 'fullAllowed', 'allowed', 0.8],
    ['Held call, full database ÷ empty', 'fullHeld', 'held', 0.8],
    ['Poll, full database ÷ empty', 'fullPoll', 'poll', 0.8],
  ]) {
    const { ratio, text } = compare(name, base)
    report(work, text, target, ratio >= target)
  }
  await Promise.all([...servers.map((server) => server.kill('SIGTERM')), emptySql.end(), fullSql.end()])
}

export async function embeddedThroughput(context) {
  const directory = mkdtempSync(join(tmpdir(), 'holdpoint-bench-'))
  const settings = { ...context.slack.settings, HOLDPOINT_DATA_DIR: directory }
  await (await startReplica(settings)).kill('SIGTERM')
  const server = await startReplica(settings)
  context.report('Embedded: process after a restart', `${Math.round(server.megabytes('VmRSS'))} MB`)
  const { allowed, held, poll } = await workloadsOf(server.url, 10)
  const compare = await alternate({ allowed, held, poll }, context)
  for (const name of ['allowed', 'held', 'poll'])
    context.report(`Embedded: ${name} ÷ echo`, compare(name, 'echo').text)
  await server.kill()
  rmSync(directory, { recursive: true })
}
