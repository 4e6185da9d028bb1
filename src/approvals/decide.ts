import { eq } from 'drizzle-orm'
import { approvals } from '../db/schema/approvals.js'
import { type Store, transaction } from '../db/store.js'
import { appendEvents } from '../events/append.js'
import type { DecisionRequest } from '../protocol/approval.js'
import { describeApprovers } from '../protocol/approvers.js'
import { notFound, Refusal } from '../protocol/errors.js'
import { ID_PATTERN } from '../protocol/ids.js'
import { type Approval, approversOf, lockApproval } from './approval.js'
import { hasVoted, objection, type Reviewer } from './entitlement.js'
import { approve, eventOf, reject } from './transitions.js'

export interface Decision extends DecisionRequest {
  workspaceId: string
  id: string
  reviewer: Reviewer
}

/** Resolves true if a vote or a decision was recorded. Throws `not_found` or `forbidden`. */
export type Decide = (decision: Decision) => Promise<boolean>

/** `onDecided` hears how many seconds each approved or rejected call had waited. */
export function createDecide(store: Store, onDecided: (waitedSeconds: number) => void): Decide {
  return async (decision) => {
    if (!ID_PATTERN.test(decision.id)) throw notFound('approval')
    const result = await transaction(store, (tx) => record(tx, decision))
    // Thrown only after the commit, which keeps the refused attempt in the log.
    if (result instanceof Refusal) throw result
    if (result?.decidedAt) onDecided((result.decidedAt.getTime() - result.createdAt.getTime()) / 1000)
    return result !== undefined
  }
}

async function record(tx: Store, request: Decision): Promise<Approval | Refusal | undefined> {
  const { id, decision, reviewer } = request
  const { actor } = reviewer
  const approval = await lockApproval(tx.db, id, eq(approvals.workspaceId, request.workspaceId))
  if (!approval) throw notFound('approval')
  if (approval.state !== 'pending' || approval.lapsed) return undefined

  const refused = objection(approval, reviewer, decision)
  if (refused) {
    await appendEvents(tx, [
      eventOf(approval, { type: 'refused', actor, detail: { decision, reason: refused } }),
    ])
    return new Refusal('forbidden', `${refused} (approvers: ${describeApprovers(approversOf(approval))})`)
  }
  const reason = request.reason || null
  if (decision === 'rejected') return reject(tx, id, actor, reason)
  if (hasVoted(approval, reviewer)) return undefined
  return approve(tx, approval, {
    actor,
    slack_user_id: reviewer.slackUserId,
    reason,
    at: new Date().toISOString(),
  })
}
