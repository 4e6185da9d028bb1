// Where an approval stands, in words.
import type { Button, KnownBlock } from '@slack/types'
import { type Approval, approversOf } from '../../../core/approvals/approval.js'
import { standingOf } from '../../../core/approvals/standing.js'
import { ownReasonOf } from '../../../core/review/amendment.js'
import type { Choices } from '../../../core/review/choices.js'
import { isInForce, standingOffer } from '../../../core/review/coverage.js'
import { editInputs } from '../../../core/review/edits.js'
import { describeApprovers } from '../../../protocol/approvers.js'
import { plural, shorten, visibleLines } from '../../../protocol/text.js'
import { button, context, escapeMarkup, MAX_TEXT_LENGTH, plain, quote, section, when, who } from './blocks.js'
import { changeBlocks } from './call-blocks.js'
import { endButton, standingBlocks } from './standing.js'

const MAX_NAMED_APPROVERS = 15
// Where a card has no room for all that people and the agent wrote, this much of it is shown.
const BRIEF_REMARKS = 3
const BRIEF_REMARK_LENGTH = 200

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
      // A claim only lets the agent run the call, and a failure may have come before the tool started.
      if (approval.outcome?.status === 'failed') return '❗ Approved, reported as failed'
      if (approval.outcome) return '✅ Approved, ran and succeeded'
      return approval.claimedAt ? '✅ Approved, no outcome yet' : '✅ Approved'
    case 'rejected':
      return approval.amendment ? '✏️ Approved with changes' : '⛔ Rejected'
    case 'expired':
      return '⌛ Expired'
    case 'cancelled':
      return '🚫 Cancelled'
  }
}

function mention(approver: string): string {
  if (/^[UW]/.test(approver)) return `<@${approver}>`
  if (approver.startsWith('S')) return `<!subteam^${approver}>`
  return escapeMarkup(shorten(approver, 30))
}

export function mentionApprovers(approval: Approval): string {
  const approvers = approversOf(approval)
  const more = approvers.length - MAX_NAMED_APPROVERS
  const named = approvers.slice(0, MAX_NAMED_APPROVERS).map(mention)
  return describeApprovers(more > 0 ? [...named, plural(more, 'other')] : named)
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
      if (claimedAt) return `${approved} The agent was cleared to run it ${when(claimedAt)}.`
      return `${approved} The agent may use it once${deadline ? `, until ${when(deadline)}` : ''}.`
    case 'rejected': {
      const by = `by ${who(approval.decidedBy)}${decidedAt ? ` ${when(decidedAt)}` : ''}`
      return approval.amendment
        ? `Approved with changes ${by}. It will not run as it was sent. The changed call has its own approval.`
        : `Rejected ${by}. It will not run.`
    }
    case 'expired':
      return approved
        ? `${approved} It expired unused, and will not run.`
        : 'It expired undecided, and will not run.'
    case 'cancelled':
      return `${approved} Cancelled because ${CANCELLED_BECAUSE[approval.reason ?? '']}. It will not run.`.trim()
  }
}

/** What each reviewer gave as their reason, and the agent as its outcome. Each label is mrkdwn. */
function remarksOn(approval: Approval): { label: string; words: string }[] {
  const { votes, state, decidedBy, outcome } = approval
  const reasons = [
    ...votes,
    ...(state === 'rejected' ? [{ actor: decidedBy, reason: ownReasonOf(approval) }] : []),
  ]
  return [
    ...reasons.map(({ actor, reason }) => ({
      label: `The reason given by ${who(actor)}`,
      words: reason ?? '',
    })),
    { label: "The outcome, in the agent's own words", words: outcome?.summary ?? '' },
  ].filter(({ words }) => words)
}

/** Whoever asks for the `brief` form must offer a way to the whole. */
export function statusBlocks(approval: Approval, choices: Choices, length: 'whole' | 'brief'): KnownBlock[] {
  const remarks = remarksOn(approval)
  const shown = length === 'whole' ? remarks : remarks.slice(-BRIEF_REMARKS)
  const hidden = remarks.length - shown.length
  return [
    section(statusOf(approval)),
    ...(approval.amendment ? changeBlocks(approval.amendment.changes, length === 'whole') : []),
    ...standingBlocks(approval, choices, length),
    ...(hidden ? [context(`The full text has ${plural(hidden, 'earlier reason')}.`)] : []),
    ...shown.flatMap(({ label, words }) => [
      context(label),
      ...quote(null, length === 'whole' ? words : shorten(visibleLines(words), BRIEF_REMARK_LENGTH)),
    ]),
  ]
}

/** These are the buttons that decide. There are none once the approval has left `pending`. */
export function decidingButtons(approval: Approval, choices: Choices, offerApprove: boolean): Button[] {
  const { id, state, ruling } = approval
  if (state !== 'pending') return []
  const confirm = {
    title: plain('This cannot be undone'),
    text: plain('The policy marks this call as irreversible. Approve it?'),
    confirm: plain('Approve'),
    deny: plain('Go back'),
    style: 'danger' as const,
  }
  const asks = ruling.reversibility === 'irreversible' ? { confirm } : {}
  const canEdit = editInputs(choices.editable, MAX_TEXT_LENGTH).inputs.length > 0
  const approving = [
    button('Approve', 'approve', id, { style: 'primary', ...asks }),
    ...(canEdit ? [button('Approve with changes', 'edit', id)] : []),
    ...(standingOffer(approval, choices) ? [button('Approve more like this', 'approve_standing', id)] : []),
  ]
  return [
    ...(offerApprove ? approving : []),
    button('Reject', 'reject', id, { style: 'danger' }),
    button('Reject with a reason', 'reject_with_reason', id),
  ]
}

/** These lead on from a decision: to the changed call, or to the end of a standing approval. */
export function followingButtons(approval: Approval): Button[] {
  const { amendment } = approval
  const standing = standingOf(approval)
  return [
    ...(amendment ? [button('Open the changed call', 'review_listed', amendment.approval_id)] : []),
    ...(standing && isInForce(standing) ? [endButton(standing)] : []),
  ]
}
