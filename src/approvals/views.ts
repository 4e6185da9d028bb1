// An approval as each audience sees it. Arguments leave this folder only masked.
import type { Store } from '../db/store.js'
import type { ApprovalView, ReviewerView } from '../protocol/approval.js'
import { threaded } from '../threads/pool.js'
import { type Approval, approversOf } from './approval.js'
import { type WithArguments, withArguments } from './arguments.js'
import { type CallView, type Layout, layOut, viewOfText } from './call-view.js'
import { deliveryOf } from './delivery.js'
import type { TrackedApproval } from './read.js'
import { ALREADY_RAN } from './warnings.js'

/** What a person is shown of a call, in Slack and in the console alike. */
export interface ShownCall extends Omit<CallView, 'maskedText'> {
  /** Masked; `text` is normalized. Null once retention has erased them. */
  arguments: (Layout & { text: string }) | null
}

const viewOnAnyThread = threaded('approvals/call-view.js', viewOfText)
const layOutOnAnyThread = threaded('approvals/call-view.js', layOut)

const iso = (date: Date | null): string | null => date?.toISOString() ?? null

export function agentView(approval: TrackedApproval): ApprovalView {
  const { ruling } = approval
  return {
    id: approval.id,
    state: approval.state,
    agent: approval.agent,
    ...approval.bound,
    args_hash: approval.argsHash,
    ...approval.agentNotes,
    held_because: ruling.because,
    policy_version: approval.policyVersion,
    risk: ruling.risk,
    reversibility: ruling.reversibility,
    compensation: ruling.compensation,
    approvers: approversOf(approval),
    min_approvals: ruling.review.minApprovals,
    created_at: approval.createdAt.toISOString(),
    expires_at: iso(approval.expiresAt),
    use_by: approval.decidedAt && approval.state !== 'rejected' ? iso(approval.deadline) : null,
    decided_at: iso(approval.decidedAt),
    decided_by: approval.decidedBy,
    reason: approval.reason,
    votes: approval.votes,
    claimed_at: iso(approval.claimedAt),
    outcome: approval.outcome,
    delivery: deliveryOf(approval.posted, approval.deliveryError),
  }
}

/** Arguments longer than `maxLength` are not indented, which spares a caller that cannot show them anyway. */
export async function showCall(
  store: Store,
  approval: Approval,
  maxLength = Number.POSITIVE_INFINITY,
): Promise<ShownCall> {
  const { value: stored } = await withArguments(store, [approval]).next()
  const { text, ...view } = await maskedCall(stored)
  if (text === null) return { ...view, arguments: null }
  const layout =
    text.length > maxLength
      ? { indented: text, passages: [] }
      : await layOutOnAnyThread(text, { owner: approval.workspaceId, size: text.length })
  return { ...view, arguments: { ...layout, text } }
}

export async function reviewerViews(store: Store, approvals: TrackedApproval[]): Promise<ReviewerView[]> {
  const views: ReviewerView[] = []
  for await (const stored of withArguments(store, approvals)) {
    const { text, masked, warnings } = await maskedCall(stored)
    views.push({ ...agentView(stored.approval), arguments: text, masked, warnings })
  }
  return views
}

async function maskedCall(
  stored: WithArguments<Approval>,
): Promise<Omit<CallView, 'maskedText'> & { text: string | null }> {
  const { bound, ruling, workspaceId: owner } = stored.approval
  const text = stored.text ?? '{}'
  const { maskedText, ...view } =
    stored.view ?? (await viewOnAnyThread({ text, bound, ruling }, { owner, size: text.length }))
  const warnings = ruling.ranAs ? [ALREADY_RAN, ...view.warnings] : view.warnings
  return { ...view, warnings, text: stored.text && (maskedText ?? stored.text) }
}
