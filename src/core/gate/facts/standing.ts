// Finds the standing approval that could cover a call.
import { and, eq, inArray, sql } from 'drizzle-orm'
import { approvals } from '../../../platform/db/schema/approvals.js'
import type { Db } from '../../../platform/db/store.js'
import { type Approval, columns } from '../../approvals/approval.js'
import { isStanding } from '../../approvals/standing.js'
import type { Call, RuledCall } from '../call.js'
import type { Effect } from '../effects.js'

export interface Standings {
  /** One with the call's scope and a use left, unless a reviewer ever rejected this call. */
  of: (call: Call) => Approval | null
  /** Counts an effect that is not written yet, for the later calls of its batch. */
  count: (effect: Effect) => void
}

/** Locks the standing approvals of a batch of one workspace's calls. Without such a rule it asks nothing. */
export async function lockStandings(tx: Db, batch: RuledCall[]): Promise<Standings> {
  const calls = batch.map(({ call }) => call).filter(({ standingScope }) => standingScope)
  const [first] = calls
  if (!first) return { of: () => null, count() {} }
  const scopes = calls.map(({ standingScope }) => standingScope ?? '')
  const intents = calls.map(({ intentHash }) => intentHash)
  const [inForce, rejected] = await Promise.all([
    tx
      .select(columns)
      .from(approvals)
      .where(
        and(
          eq(approvals.workspaceId, first.workspaceId),
          sql`${approvals.standingUntil} > now()`,
          inArray(approvals.standingScope, scopes),
          isStanding,
        ),
      )
      .orderBy(approvals.id)
      .for('update'),
    tx
      .select({ intentHash: approvals.intentHash })
      .from(approvals)
      .where(and(inArray(approvals.intentHash, intents), sql`${approvals.state} = 'rejected'`)),
  ])
  const left = new Map(inForce.map(({ id, standingLeft }) => [id, standingLeft ?? 0]))
  return {
    of(call) {
      if (rejected.some(({ intentHash }) => intentHash === call.intentHash)) return null
      return (
        inForce.find(({ id, standingScope }) => standingScope === call.standingScope && left.get(id)) ?? null
      )
    },
    count(effect) {
      if (effect.type === 'cover') left.set(effect.granted.id, (left.get(effect.granted.id) ?? 0) - 1)
    },
  }
}
