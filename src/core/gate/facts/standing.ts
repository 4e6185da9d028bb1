// Finds the standing approval that could cover a call.
import { and, eq, inArray, sql } from 'drizzle-orm'
import { approvals, standingApprovals } from '../../../platform/db/schema/approvals.js'
import type { Db } from '../../../platform/db/store.js'
import { isInForce, type Standing } from '../../approvals/standing.js'
import type { Call, RuledCall } from '../call.js'
import { type Effect, ofType } from '../effects.js'

/**
 * Finds those that cover a call: one with its scope and a use left, or as many as it takes to have each of its
 * commands. None covers a call that a reviewer ever rejected.
 */
type FindStanding = (call: Call, unwritten: Effect[]) => Standing[]

/** Reads the standing approvals of a batch of one workspace's calls. Without such a rule it asks nothing. */
export async function readStandings(tx: Db, batch: RuledCall[]): Promise<FindStanding> {
  const calls = batch.map(({ call }) => call).filter(({ standingScope }) => standingScope)
  const [first] = calls
  if (!first) return () => []
  const scopes = calls.map(({ standingScope }) => standingScope ?? '')
  const intents = calls.map(({ intentHash }) => intentHash)
  const [inForce, rejected] = await Promise.all([
    tx
      .select()
      .from(standingApprovals)
      .where(
        and(
          eq(standingApprovals.workspaceId, first.workspaceId),
          inArray(standingApprovals.scope, scopes),
          isInForce,
        ),
      )
      .orderBy(standingApprovals.id),
    tx
      .select({ intentHash: approvals.intentHash })
      .from(approvals)
      .where(and(inArray(approvals.intentHash, intents), sql`${approvals.state} in ('rejected', 'amended')`)),
  ])
  return (call, unwritten) => {
    if (rejected.some(({ intentHash }) => intentHash === call.intentHash)) return []
    const hasUseLeft = ({ id, uses, calls }: Standing): boolean =>
      uses + ofType(unwritten, 'cover').filter(({ standingIds }) => standingIds.includes(id)).length < calls
    const usable = inForce.filter((each) => each.scope === call.standingScope && hasUseLeft(each))
    const whole = usable.find(({ commands }) => call.commands.every((hash) => commands.includes(hash)))
    const parts = call.commands.map((hash) => usable.find(({ commands }) => commands.includes(hash)))
    return whole ? [whole] : parts.every((part) => part !== undefined) ? [...new Set(parts)] : []
  }
}
