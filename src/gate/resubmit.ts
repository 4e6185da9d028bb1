// Calls sent with the approval header. This is the only place where an approval becomes a yes.
import { and, eq, sql } from 'drizzle-orm'
import { type Approval, byId, lockApproval } from '../approvals/approval.js'
import { cancel, claim, expire } from '../approvals/transitions.js'
import { approvals } from '../db/schema/approvals.js'
import { clock, type Db, seconds } from '../db/store.js'
import { agentActor, appendEvents, SYSTEM } from '../events/append.js'
import { ruleOn, termsStand } from '../policy/ruling.js'
import type { EvaluateAnswer } from '../protocol/call.js'
import { notFound, Refusal } from '../protocol/errors.js'
import { ID_PATTERN } from '../protocol/ids.js'
import type { Principal } from '../workspaces/keyring.js'
import { ended, held, retriedEvent, run } from './answers.js'
import type { Call } from './call.js'
import { propose } from './propose.js'
import type { Turn } from './turn.js'

export async function lockOwnApproval(tx: Db, agent: Principal, id: string): Promise<Approval | undefined> {
  if (!ID_PATTERN.test(id)) return undefined
  return lockApproval(tx, id, eq(approvals.workspaceId, agent.workspaceId), eq(approvals.agent, agent.name))
}

export async function resubmit(turn: Turn, call: Call, approvalId: string): Promise<EvaluateAnswer> {
  const { tx, version } = turn
  const approval = await lockOwnApproval(tx.db, turn.agent, approvalId)
  if (!approval) throw notFound('approval')
  const { id } = approval

  async function asNewCall(isReplay = false): Promise<EvaluateAnswer> {
    const [answer] = await propose(turn, [{ call, isReplay }])
    // Thrown inside the turn, so that a refused request cancels nothing either.
    if (!answer || answer instanceof Refusal) throw answer
    return answer
  }
  const retried = async (answer: EvaluateAnswer): Promise<EvaluateAnswer> => {
    await appendEvents(tx, [retriedEvent(call, id, answer)])
    return answer
  }
  const expired = async (): Promise<EvaluateAnswer> => {
    await expire(tx, [id])
    return retried(ended({ ...approval, state: 'expired' }))
  }

  if (approval.callHash !== call.callHash) {
    await cancel(tx, [id], 'call_changed', agentActor(call.agent))
    return asNewCall()
  }
  if (approval.claimedAt) {
    return (await repeatsClaim(tx.db, approval, call)) ? retried(run('allow', id, version)) : asNewCall(true)
  }
  if (approval.state === 'cancelled' && approval.reason === 'policy_changed') return asNewCall()
  if (approval.settledAt) return retried(ended(approval))
  if (approval.lapsed) return expired()
  if (!termsStand(approval.terms, ruleOn(turn.policy, call))) {
    await cancel(tx, [id], 'policy_changed', SYSTEM)
    return asNewCall()
  }
  if (approval.state === 'pending') return retried(held(approval))
  // The row is locked, so only its deadline can stop the claim.
  return (await claim(tx, approval, call.claimTokenHash, version)) ? run('allow', id, version) : expired()
}

/** Whether this is the claimant asking again because the first answer was lost. */
async function repeatsClaim(tx: Db, approval: Approval, { claimTokenHash }: Call): Promise<boolean> {
  if (claimTokenHash === null || claimTokenHash !== approval.claimTokenHash || approval.outcome) return false
  const inTime = sql`${approvals.claimedAt} + ${seconds(approval.ruling.review.useWithinSeconds)} > ${clock}`
  return (await tx.$count(approvals, and(byId(approval.id), inTime))) === 1
}
