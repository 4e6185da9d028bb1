// Who may decide. Pure.

import type { DecisionRequest, SlackReviewer } from '../../protocol/schemas/approval.js'
import { type Approval, approversOf } from '../approvals/approval.js'
import { slackActor } from '../log/append.js'
import type { Principal } from '../workspaces/keyring.js'

export interface Reviewer {
  actor: string
  /** The person, if one is known. Votes are counted, and self-approval is judged, by this. */
  slackUserId: string | null
  /** The entries of `approvers` that would cover them. */
  coveredBy: string[]
  isAdminKey: boolean
  barred: SlackReviewer['barred']
}

const BARRED = {
  guest: 'guests',
  deactivated: 'deactivated accounts',
  outsider: 'people from other organizations',
  bot: 'bots',
}

const isSlackGroup = (group: string): boolean => /^(?:admins$|members$|S)/.test(group)

export function keyReviewer({ actor, name, role, slackUserId }: Principal): Reviewer {
  const coveredBy = ['keys', `key:${name}`, ...(slackUserId ? [slackUserId] : [])]
  return { actor, slackUserId, coveredBy, isAdminKey: role === 'admin', barred: null }
}

/** The sender of a signed callback: the Slack user that it names, or nobody in particular. */
export function signedReviewer(named: SlackReviewer | null | undefined): Reviewer {
  if (!named)
    return { actor: 'callback', slackUserId: null, coveredBy: ['callback'], isAdminKey: false, barred: null }
  return {
    actor: slackActor(named.slack_user_id),
    slackUserId: named.slack_user_id,
    coveredBy: [named.slack_user_id, ...(named.groups ?? []).filter(isSlackGroup)],
    isAdminKey: false,
    barred: named.barred,
  }
}

/** Why this reviewer may not make this decision; undefined if they may. */
export function objection(
  approval: Approval,
  reviewer: Reviewer,
  decision: DecisionRequest['decision'],
): string | undefined {
  const { minApprovals, allowSelfApproval } = approval.ruling.review
  const requester = approval.bound.on_behalf_of
  const isRequester = requester !== null && reviewer.slackUserId === requester

  if (reviewer.barred) return `${BARRED[reviewer.barred]} cannot decide`
  if (decision === 'rejected' && (isRequester || reviewer.isAdminKey)) return undefined
  if (!approversOf(approval).some((approver) => reviewer.coveredBy.includes(approver))) {
    return 'you are not one of the approvers'
  }
  if (decision === 'rejected') return undefined
  if (isRequester && !allowSelfApproval)
    return 'this call was made on your behalf, so someone else must approve it'
  if (reviewer.slackUserId !== null) return undefined
  const fix = 'use a key with a slack_user_id, or name the reviewer'
  if (minApprovals > 1)
    return `this call needs ${minApprovals} different people, and you name no person; ${fix}`
  if (requester && !allowSelfApproval)
    return `${requester} may not approve this call, and you name no person; ${fix}`
  return undefined
}

export function hasVoted(approval: Approval, reviewer: Reviewer): boolean {
  return approval.votes.some((vote) => vote.slack_user_id === reviewer.slackUserId)
}
