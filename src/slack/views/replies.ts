// What a person is told in private about their own click, as mrkdwn.
import type { Approval } from '../../approvals/approval.js'
import { slackActor } from '../../events/append.js'
import { statusOf } from './status.js'

export function recordedReply(approval: Approval): string {
  return approval.state === 'pending'
    ? `Your approval is counted.\n${statusOf(approval)}`
    : statusOf(approval)
}

/** Says why a late or repeated click changed nothing. */
export function unchangedReply(approval: Approval, userId: string): string {
  return `${whyUnchanged(approval, userId)}\n${statusOf(approval)}`
}

function whyUnchanged({ state, votes, decidedBy }: Approval, userId: string): string {
  switch (state) {
    case 'pending':
      return 'You have already voted, and your approval is counted once.'
    case 'approved':
      return votes.some((vote) => vote.slack_user_id === userId)
        ? 'You have already approved this call.'
        : 'Someone else has already approved this call.'
    case 'rejected':
      return `${decidedBy === slackActor(userId) ? 'You have' : 'Someone else has'} already rejected this call.`
    case 'expired':
      return 'This call expired before your click, which changed nothing.'
    case 'cancelled':
      return 'This call was cancelled before your click, which changed nothing.'
  }
}
