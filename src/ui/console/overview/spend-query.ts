// What agents and their runs have cost. It reads a fixed number of the newest costs at most.
import { sql } from 'drizzle-orm'
import { input, statement } from '../../../platform/db/statement.js'
import type { Db } from '../../../platform/db/store.js'

export const MAX_COSTS = 100_000
const MAX_AGENTS = 20
const MAX_RUNS = 20

export interface Spender {
  agent: string
  /** Null for an agent's total, and for its costs without a run. */
  runId: string | null
  cents: number
  costs: number
  unpriced: number
}

/** Each list has the highest cost first. */
export interface Spend {
  agents: Spender[]
  runs: Spender[]
  /** Whether there are more than `MAX_COSTS` in the period. */
  hasOlder: boolean
}

type Row = Spender & { isAgent: boolean; counted: number }

const readSpenders = statement<{ workspaceId: string; since: Date }, Row>(
  'overview_spend',
  sql`with runs as (
      select agent, min(run_id) as run_id, coalesce(sum(cents), 0)::float8 as cents, count(*)::int as costs,
        count(*) filter (where cents is null)::int as unpriced
      from (select agent, run_id, run_hash, cents from costs
        where workspace_id = (select ${input} ->> 'workspaceId') and at >= (select (${input} ->> 'since')::timestamptz)
        order by at desc limit ${sql.raw(String(MAX_COSTS + 1))}) as newest
      group by agent, run_hash)
    select *, (select sum(costs)::int from runs) as counted from (
      (select false as "isAgent", agent, run_id as "runId", cents, costs, unpriced from runs
        order by cents desc, unpriced desc, agent, run_id limit ${sql.raw(String(MAX_RUNS))})
      union all
      (select true, agent, null, sum(cents), sum(costs)::int, sum(unpriced)::int from runs
        group by agent order by 4 desc, 6 desc, agent limit ${sql.raw(String(MAX_AGENTS))})) as costliest
    order by cents desc, unpriced desc, agent, "runId"`,
)

export async function readSpend(db: Db, period: { workspaceId: string; since: Date }): Promise<Spend> {
  const rows = await readSpenders(db, period)
  return {
    agents: rows.filter(({ isAgent }) => isAgent),
    runs: rows.flatMap((row) => (row.isAgent ? [] : { ...row, runId: row.runId && JSON.parse(row.runId) })),
    hasOlder: (rows[0]?.counted ?? 0) > MAX_COSTS,
  }
}
