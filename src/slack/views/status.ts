// Where an approval stands, in words.
import type { Button, KnownBlock } from '@slack/types'
import { type Approval, approversOf } from '../../approvals/approval.js'
import { shorten, visibleLines } from '../../protocol/text.js'
import { button, escapeMarkup, plain, quote, section, when, who } from './blocks.js'

const MAX_NAMED_APPROVERS = 15

const APPROVER_NAMES: Record<string, string> = {
  admins: 'Slack admins',
  members: 'any full member',
  keys: 'developer keys',
  callback: 'a signed callback',
}

const CANCELLED_BECAUSE: Record<string, string> = {
  call_changed: 'the agent changed the call',
  policy_changed: 'the policy changed',
  withdrawn: 'the agent withdrew it',
}

export function titleOf(approval: Approval): string {
  switch (approval.state) {
    case 'pending':
      return approval.escalated ? '✋ Approval needed (escalated)' : '✋ Approval needed'
    case 'approved':
      if (approval.outcome?.status === 'failed') return '❗ Approved, ran and failed'
      if (approval.outcome) return '✅ Approved, ran and succeeded'
      return approval.claimedAt ? '✅ Approved and ran' : '✅ Approved'
    case 'rejected':
      return '⛔ Rejected'
    case 'expired':
      return '⌛ Expired'
    case 'cancelled':
      return '🚫 Cancelled'
  }
}

export function mention(approver: string): string {
  if (/^[UW]/.test(approver)) return `<@${approver}>`
  if (approver.startsWith('S')) return `<!subteam^${approver}>`
  return APPROVER_NAMES[approver] ?? escapeMarkup(shorten(approver, 30))
}

export function mentionApprovers(approval: Approval): string {
  const approvers = approversOf(approval)
  const more = approvers.length - MAX_NAMED_APPROVERS
  return (
    approvers.slice(0, MAX_NAMED_APPROVERS).map(mention).join(', ') + (more > 0 ? ` and ${more} more` : '')
  )
}

export function deadlineOf({ expiresAt }: Approval): string {
  return expiresAt ? `Expires ${when(expiresAt)}` : 'Never expires'
}

/** What has happened, as mrkdwn. */
export function statusOf(approval: Approval): string {
  const { votes, decidedAt, deadline, claimedAt, ruling } = approval
  const voters = votes.map(({ actor }) => who(actor)).join(', ')
  const approved = decidedAt ? `Approved by ${voters} ${when(decidedAt)}.` : ''
  switch (approval.state) {
    case 'pending': {
      const { minApprovals } = ruling.review
      const count = `*Approvals:* ${votes.length} of ${minApprovals}${voters && ` (${voters})`}\n`
      return `${minApprovals > 1 ? count : ''}*Who may approve:* ${mentionApprovers(approval)}\n${deadlineOf(approval)}.`
    }
    case 'approved':
      if (claimedAt) return `${approved} The agent ran it ${when(claimedAt)}.`
      return `${approved} The agent may use it once${deadline ? `, until ${when(deadline)}` : ''}.`
    case 'rejected':
      return `Rejected by ${who(approval.decidedBy)}${decidedAt ? ` ${when(decidedAt)}` : ''}. It will not run.`
    case 'expired':
      return approved
        ? `${approved} It expired unused, and will not run.`
        : 'It expired undecided, and will not run.'
    case 'cancelled':
      return `${approved} Cancelled because ${CANCELLED_BECAUSE[approval.reason ?? '']}. It will not run.`.trim()
  }
}

export function statusBlocks(approval: Approval): KnownBlock[] {
  const brief = (words: string | null | undefined): string => shorten(visibleLines(words ?? ''), 300)
  return [
    section(statusOf(approval)),
    ...quote("The reviewer's reason", brief(approval.state === 'cancelled' ? null : approval.reason)),
    ...quote("The outcome, in the agent's own words", brief(approval.outcome?.summary)),
  ]
}

/** The buttons that decide. None once the approval has left `pending`. */
export function decidingButtons({ id, state, ruling }: Approval, offerApprove: boolean): Button[] {
  if (state !== 'pending') return []
  const confirm = {
    title: plain('This cannot be undone'),
    text: plain('The policy marks this call as irreversible. Approve it?'),
    confirm: plain('Approve'),
    deny: plain('Go back'),
    style: 'danger' as const,
  }
  const asks = ruling.reversibility === 'irreversible' ? { confirm } : {}
  return [
    ...(offerApprove ? [button('Approve', 'approve', id, { style: 'primary', ...asks })] : []),
    button('Reject', 'reject', id, { style: 'danger' }),
    button('Reject with a reason', 'reject_with_reason', id),
  ]
}
