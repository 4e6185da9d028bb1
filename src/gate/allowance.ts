// What an agent has left: of each rule's `limit`, and of `max_pending`. Exact, because only the holder
// of the agent's turn reads or spends it.
import { and, eq, gt, lte, sql, sum } from 'drizzle-orm'
import { limitUses } from '../db/schema/approvals.js'
import { input, statement } from '../db/statement.js'
import { clock, type Db, seconds } from '../db/store.js'
import type { Limit, Rule } from '../policy/compile.js'
import { sha256 } from '../protocol/ids.js'
import type { Principal } from '../workspaces/keyring.js'

export interface Allowance {
  /** Spends one call of a rule's limit. False if none is left. */
  takeCall: (rule: Rule, limit: Limit) => Promise<boolean>
  /** Takes a place among the agent's open holds. False if it already has `maxPending`. */
  takeHold: (maxPending: number) => Promise<boolean>
  save: () => Promise<void>
}

const agentKey = sql`json_to_record(${input}) as key(workspace text, name text)`
const isAgentsOpen = sql`workspace_id = key.workspace and agent = key.name
  and claimed_at is null and state in ('pending', 'approved')`

// Every open approval lies between the first and the last, so their distance bounds the count.
const boundOpen = statement<object, { open: number }>(
  'bound_open',
  sql`select coalesce(
      (select max(seq) from approvals where ${isAgentsOpen}) - (select min(seq) from approvals where ${isAgentsOpen}) + 1,
      0)::float8 as open
    from ${agentKey}`,
)

const countOpen = statement<object, { open: number }>(
  'count_open',
  sql`select count(*)::int as open from ${agentKey}, approvals
    where ${isAgentsOpen} and (deadline is null or deadline > ${clock})`,
)

export function createAllowance(tx: Db, agent: Principal): Allowance {
  const key = { workspace: agent.workspaceId, name: agent.name }
  const counters = new Map<string, { before: number; taken: number; perSeconds: number }>()
  const open: { bound?: number; exact?: number; taken: number } = { taken: 0 }

  async function usedBefore(counter: string, { perSeconds }: Limit): Promise<number> {
    const [row] = await tx
      .select({ calls: sum(limitUses.calls).mapWith(Number) })
      .from(limitUses)
      .where(
        and(
          eq(limitUses.counter, counter),
          gt(limitUses.at, sql`statement_timestamp() - ${seconds(perSeconds)}`),
        ),
      )
    return row?.calls ?? 0
  }

  return {
    async takeCall(rule, limit) {
      const name = sha256(JSON.stringify([key.workspace, key.name, rule.identity]))
      const counter = counters.get(name) ?? { before: await usedBefore(name, limit), taken: 0, ...limit }
      counters.set(name, counter)
      if (counter.before + counter.taken >= limit.calls) return false
      counter.taken++
      return true
    },
    async takeHold(maxPending) {
      open.bound ??= (await boundOpen(tx, key))[0]?.open ?? 0
      if (open.bound + open.taken >= maxPending) {
        open.exact ??= (await countOpen(tx, key))[0]?.open ?? 0
        if (open.exact + open.taken >= maxPending) return false
      }
      open.taken++
      return true
    },
    async save() {
      const uses = [...counters]
        .filter(([, { taken }]) => taken > 0)
        .map(([counter, { taken, perSeconds }]) => ({
          counter,
          calls: taken,
          at: clock,
          expiresAt: sql`${clock} + ${seconds(perSeconds)}`,
        }))
      if (uses.length) await tx.insert(limitUses).values(uses)
    },
  }
}

export async function forgetOldUses(db: Db): Promise<void> {
  await db.delete(limitUses).where(lte(limitUses.expiresAt, sql`now()`))
}
