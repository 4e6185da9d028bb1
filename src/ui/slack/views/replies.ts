// What a person is told in private about their own click, as mrkdwn.
import type { Approval } from '../../../core/approvals/approval.js'
import { standingOf } from '../../../core/approvals/standing.js'
import { slackActor } from '../../../core/log/append.js'
import { standingStatus } from './standing.js'
import { statusOf } from './status.js'

/** `changed` is the approval of the changed call, after an approval with changes. */
export function recordedReply(approval: Approval, changed: Approval | null): string {
  if (changed) {
    const next = changed.state === 'pending' ? 'The changed call still needs approval.' : 'The changed call:'
    return `Your changes are recorded, and the call will not run as it was sent.\n*${next}*\n${statusOf(changed)}`
  }
  if (approval.state === 'pending') return `Your approval is counted.\n${statusOf(approval)}`
  const standing = standingOf(approval)
  return standing ? `${statusOf(approval)}\n${standingStatus(standing)}` : statusOf(approval)
}

/** Says why a late or repeated click changed nothing. */
export function unchangedReply(approval: Approval, userId: string): string {
  return `${whyUnchanged(approval, userId)}\n${statusOf(approval)}`
}

function whyUnchanged({ state, votes, decidedBy, amendment }: Approval, userId: string): string {
  switch (state) {
    case 'pending':
      return 'You have already voted, and your approval is counted once.'
    case 'approved':
      return votes.some((vote) => vote.slack_user_id === userId)
        ? 'You have already approved this call.'
        : 'Someone else has already approved this call.'
    case 'rejected':
      return `${decidedBy === slackActor(userId) ? 'You have' : 'Someone else has'} already ${amendment ? 'approved this call with changes' : 'rejected this call'}.`
    case 'expired':
      return 'This call expired before your click, which changed nothing.'
    case 'cancelled':
      return 'This call was cancelled before your click, which changed nothing.'
  }
}
