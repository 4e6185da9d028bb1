// What agents have used of `max_pending` and of each rule's `limit`. The counts are exact, because only
// the holder of an agent's lock reads or adds to them.
import { lte, sql } from 'drizzle-orm'
import { limitUses } from '../db/schema/approvals.js'
import { input, statement } from '../db/statement.js'
import { clock, type Db } from '../db/store.js'
import type { RuleDetails } from '../policy/compile.js'
import { limitOf } from '../policy/ruling.js'
import { sha256 } from '../protocol/ids.js'
import type { Call, RuledCall } from './call.js'
import type { Effect, EffectOf } from './effects.js'
import type { Facts } from './facts.js'

export interface Counters {
  of: (ruled: RuledCall) => Pick<Facts, 'openHolds' | 'spent'>
  /** Counts an effect that is not written yet, for the later calls of its batch. */
  count: (effect: Effect) => void
}

interface Count {
  name: string
  count: number
}

const counterOf = ({ workspaceId, agent }: Call, rule: RuleDetails): string =>
  sha256(JSON.stringify([workspaceId, agent, rule.identity]))

const countOpen = statement<{ workspace: string; name: string }[], Count>(
  'count_open',
  sql`select name, (
      select count(*)::int from approvals
      where workspace_id = key.workspace and agent = key.name and claimed_at is null
        and state in ('pending', 'approved') and (deadline is null or deadline > ${clock})) as count
    from json_to_recordset(${input}) as key(workspace text, name text)`,
)

const countUses = statement<{ name: string; seconds: number }[], Count>(
  'count_uses',
  sql`select name, (
      select coalesce(sum(calls), 0)::int from limit_uses
      where counter = name and at > statement_timestamp() - make_interval(secs => seconds)) as count
    from json_to_recordset(${input}) as counted(name text, seconds int)`,
)

const insertUses = statement<{ name: string; seconds: number }[]>(
  'insert_uses',
  sql`insert into limit_uses (counter, calls, at, expires_at)
    select name, count(*), ${clock}, ${clock} + make_interval(secs => seconds)
    from json_to_recordset(${input}) as used(name text, seconds int) group by name, seconds`,
)

const distinct = <Row extends { name: string }>(rows: Row[]): Row[] => [
  ...new Map(rows.map((row) => [row.name, row])).values(),
]

/** Reads the counters of a batch of one workspace's calls. */
export async function readCounters(tx: Db, batch: RuledCall[]): Promise<Counters> {
  const agents = batch.map(({ call }) => ({ workspace: call.workspaceId, name: call.agent }))
  const windows = batch.flatMap(({ call, ruling }) => {
    const limit = limitOf(ruling)
    return limit ? [{ name: counterOf(call, ruling.rule), seconds: limit.perSeconds }] : []
  })
  const [open, spent] = (
    await Promise.all([
      countOpen(tx, distinct(agents)),
      windows.length ? countUses(tx, distinct(windows)) : [],
    ])
  ).map((rows) => new Map(rows.map(({ name, count }) => [name, count])))
  const add = (counts: Map<string, number> | undefined, name: string, change: number): void =>
    void counts?.set(name, (counts.get(name) ?? 0) + change)

  return {
    of: ({ call, ruling }) => ({
      openHolds: open?.get(call.agent) ?? 0,
      spent: limitOf(ruling) ? (spent?.get(counterOf(call, ruling.rule)) ?? 0) : 0,
    }),
    count(effect) {
      if (effect.type === 'hold') add(open, effect.approval.agent, 1)
      if (effect.type === 'claim' || effect.type === 'cancel') add(open, effect.approval.agent, -1)
      if (effect.type === 'spend') add(spent, counterOf(effect.call, effect.rule), 1)
    },
  }
}

export async function spend(tx: Db, uses: EffectOf<'spend'>[]): Promise<void> {
  if (uses.length === 0) return
  await insertUses(
    tx,
    uses.map(({ call, rule, limit }) => ({ name: counterOf(call, rule), seconds: limit.perSeconds })),
  )
}

export async function forgetOldUses(db: Db): Promise<void> {
  await db.delete(limitUses).where(lte(limitUses.expiresAt, sql`now()`))
}
