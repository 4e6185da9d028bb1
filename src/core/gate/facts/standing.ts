// Finds the standing approval that could cover a call.
import { and, eq, inArray, sql } from 'drizzle-orm'
import { approvals, standingApprovals } from '../../../platform/db/schema/approvals.js'
import type { Db } from '../../../platform/db/store.js'
import { isInForce, type Standing } from '../../approvals/standing.js'
import type { Call, RuledCall } from '../call.js'
import { type Effect, ofType } from '../effects.js'

/** Finds one with the call's scope, its commands and a use left, unless a reviewer ever rejected this call. */
type FindStanding = (call: Call, unwritten: Effect[]) => Standing | null

/** Reads the standing approvals of a batch of one workspace's calls. Without such a rule it asks nothing. */
export async function readStandings(tx: Db, batch: RuledCall[]): Promise<FindStanding> {
  const calls = batch.map(({ call }) => call).filter(({ standingScope }) => standingScope)
  const [first] = calls
  if (!first) return () => null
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
    if (rejected.some(({ intentHash }) => intentHash === call.intentHash)) return null
    const hasUseLeft = ({ id, uses, calls }: Standing): boolean =>
      uses + ofType(unwritten, 'cover').filter(({ standingId }) => standingId === id).length < calls
    return (
      inForce.find(
        (each) =>
          each.scope === call.standingScope &&
          call.commands.every((hash) => each.commands.includes(hash)) &&
          hasUseLeft(each),
      ) ?? null
    )
  }
}
