// Standing approvals. One lives on the row of the approval that granted it, and has that approval's id.
import { and, eq, gt, inArray, isNotNull, type SQL, sql } from 'drizzle-orm'
import { approvals } from '../../platform/db/schema/approvals.js'
import { clock, type Db, type Store, seconds, transaction } from '../../platform/db/store.js'
import { notFound, Refusal } from '../../protocol/errors.js'
import { ID_PATTERN } from '../../protocol/ids.js'
import type { StandingView } from '../../protocol/schemas/approval.js'
import { appendEvents } from '../log/append.js'
import { objection, type Reviewer } from '../review/entitlement.js'
import { type Approval, byId, columns, lockApproval } from './approval.js'
import { refreshCards } from './delivery/delivery.js'
import { insertApprovals, type NewApproval } from './hold.js'
import { change, eventOf } from './transitions.js'

export const isStanding = and(
  gt(approvals.standingLeft, 0),
  isNotNull(approvals.standingUntil),
  sql`${approvals.standingUntil} > ${clock}`,
) as SQL

export function standingOf(approval: Approval): StandingView | null {
  const { id, standingUntil, standingLeft, standingEndedBy, decidedBy, ruling } = approval
  const calls = ruling.review.standing?.calls
  if (!standingUntil || standingLeft === null || !calls || !decidedBy) return null
  const expires_at = standingUntil.toISOString()
  return {
    id,
    granted_by: decidedBy,
    expires_at,
    calls,
    uses: calls - standingLeft,
    ended_by: standingEndedBy,
  }
}

/** In the transaction that approved `approval`. `scope` is the hash that the calls to be covered share. */
export async function grantStanding(
  tx: Store,
  approval: Approval,
  grant: { actor: string; scope: string | null; calls: number; seconds: number },
): Promise<void> {
  const { actor, scope, calls } = grant
  await change(
    tx,
    [byId(approval.id)],
    { standingScope: scope, standingLeft: calls, standingUntil: sql`${clock} + ${seconds(grant.seconds)}` },
    { type: 'standing_granted', actor, detail: { calls, seconds: grant.seconds } },
  )
}

/**
 * Spends one use, and stores the covered call as approved and claimed, so that it runs at most once and an
 * auditor finds it. False if the standing approval is over.
 */
export async function useStanding(
  tx: Store,
  granted: Approval,
  covered: NewApproval,
  claimTokenHash: string | null,
): Promise<boolean> {
  const used = await tx.db
    .update(approvals)
    .set({ standingLeft: sql`${approvals.standingLeft} - 1` })
    .where(and(byId(granted.id), isStanding))
    .returning(columns)
  if (used.length === 0) return false
  const now = sql`statement_timestamp()`
  const { id: coveredBy, decidedBy, votes } = granted
  const times = { decidedAt: now, claimedAt: now, settledAt: now, deadline: null, escalatesAt: null }
  await insertApprovals(tx, [covered])
  await tx.db
    .update(approvals)
    .set({ state: 'approved', coveredBy, decidedBy, votes, claimTokenHash, ...times })
    .where(byId(covered.id))
  await refreshCards(tx.db, used)
  return true
}

/** In a transaction: ends those of these standing approvals that are in force. */
export function endStandings(
  tx: Store,
  ids: string[],
  reason: 'revoked' | 'policy_changed' | 'restored',
  actor: string,
): Promise<Approval[]> {
  return change(
    tx,
    [inArray(approvals.id, ids), isStanding],
    // The stored time is rounded to a millisecond, which must not carry it into the future.
    { standingUntil: sql`date_trunc('milliseconds', ${clock})`, standingEndedBy: actor },
    { type: 'standing_ended', actor, detail: { reason } },
  )
}

/**
 * Ends a standing approval for someone who could have rejected its call, or for any developer key.
 * Resolves false if it was over already. Throws `not_found` or `forbidden`.
 */
export async function revokeStanding(
  store: Store,
  workspaceId: string,
  id: string,
  reviewer: Reviewer,
): Promise<boolean> {
  if (!ID_PATTERN.test(id)) throw notFound('standing approval')
  const result = await transaction(store, async (tx) => {
    const approval = await lockApproval(tx.db, id, eq(approvals.workspaceId, workspaceId))
    if (!approval?.standingUntil) throw notFound('standing approval')
    const { actor, coveredBy } = reviewer
    const reason = coveredBy.includes('keys') ? undefined : objection(approval, reviewer, 'rejected')
    if (!reason) return (await endStandings(tx, [id], 'revoked', actor)).length === 1
    await appendEvents(tx, [
      eventOf(approval, { type: 'refused', actor, detail: { decision: 'rejected', reason } }),
    ])
    return new Refusal('forbidden', reason)
  })
  if (result instanceof Refusal) throw result
  return result
}

/** Those in force, the one that ends first at the top. */
export function listStandings(db: Db, workspaceId: string): Promise<Approval[]> {
  return db
    .select(columns)
    .from(approvals)
    .where(and(eq(approvals.workspaceId, workspaceId), sql`${approvals.standingUntil} > now()`, isStanding))
    .orderBy(approvals.standingUntil)
}
