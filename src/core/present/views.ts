// An approval as each audience sees it. Arguments leave this folder only masked.
import { approvals as table } from '../../platform/db/schema/approvals.js'
import type { Db, Store } from '../../platform/db/store.js'
import { threaded } from '../../platform/threads/pool.js'
import type {
  ApprovalView,
  MadeChange,
  ReviewerView,
  StandingInForce,
} from '../../protocol/schemas/approval.js'
import { type Approval, amendmentOf, approversOf, byId } from '../approvals/approval.js'
import { type WithArguments, withArguments } from '../approvals/arguments.js'
import { deliveryOf } from '../approvals/delivery/delivery.js'
import type { TrackedApproval } from '../approvals/read.js'
import { listStandings, standingOf } from '../approvals/standing.js'
import { type Choices, choicesIn } from '../review/choices.js'
import { type CallView, type Layout, layOut, viewOfText } from './call-view.js'
import { ALREADY_RAN } from './warnings.js'

/** What a person is shown of a call, in Slack and in the console alike. */
export interface ShownCall extends Omit<CallView, 'maskedText'> {
  /** Masked; `text` is normalized. Null once retention has erased them. */
  arguments: (Layout & { text: string }) | null
  /** Set if a reviewer made this call by changing another. */
  origin: { id: string; changedBy: string | null; changes: MadeChange[] } | null
}

export type ShownWithChoices = ShownCall & { choices: Choices }

const viewOnAnyThread = threaded('viewOfText', viewOfText)
const layOutOnAnyThread = threaded('layOut', layOut)
const choicesOnAnyThread = threaded('choicesIn', choicesIn)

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
    amendment: amendmentOf(approval),
    amends: approval.amends,
    standing_id: approval.standingUntil ? approval.id : approval.coveredBy,
    standing: standingOf(approval),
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
  const { text, ...view } = await maskedCall(stored ?? { approval, text: null, view: null })
  const origin = await originOf(store.db, approval)
  if (text === null) return { ...view, origin, arguments: null }
  const layout =
    text.length > maxLength
      ? { indented: text, passages: [] }
      : await layOutOnAnyThread(text, { owner: approval.workspaceId, size: text.length })
  return { ...view, origin, arguments: { ...layout, text } }
}

async function originOf(db: Db, { amends: id }: Approval): Promise<ShownCall['origin']> {
  if (!id) return null
  const [first] = await db
    .select({ by: table.decidedBy, amendment: table.amendment })
    .from(table)
    .where(byId(id))
  return first?.amendment ? { id, changedBy: first.by, changes: first.amendment.changes } : null
}

export async function showWithChoices(
  store: Store,
  approval: Approval,
  maxLength?: number,
): Promise<ShownWithChoices> {
  const [shown, choices] = await Promise.all([
    showCall(store, approval, maxLength),
    choicesOf(store, approval),
  ])
  return { ...shown, choices }
}

export async function* reviewerViews(
  store: Store,
  approvals: TrackedApproval[],
): AsyncGenerator<ReviewerView> {
  for await (const stored of withArguments(store, approvals)) {
    const { text, claimedTarget: target, masked, warnings, found } = await maskedCall(stored)
    yield { ...agentView(stored.approval), target, arguments: text, masked, warnings, found }
  }
}

/** What a reviewer could edit, and what a standing approval would cover. */
export async function choicesOf(store: Store, approval: Approval): Promise<Choices> {
  const { bound, ruling, workspaceId: owner } = approval
  const none = { editable: [], same: null }
  if (ruling.review.editable.length === 0 && !ruling.review.standing) return none
  if (approval.state !== 'pending' && !approval.standingUntil) return none
  const { value: stored } = await withArguments(store, [approval]).next()
  if (!stored?.text) return none
  const { text } = stored
  const { claimedTarget } = await maskedCall(stored)
  return choicesOnAnyThread({ text, bound, claimedTarget, ruling }, { owner, size: text.length })
}

export async function standingsInForce(
  store: Store,
  workspaceId: string,
  isSeen?: (approval: Approval) => Promise<boolean>,
): Promise<StandingInForce[]> {
  const listed: StandingInForce[] = []
  for (const approval of await listStandings(store.db, workspaceId)) {
    if ((await isSeen?.(approval)) === false) continue
    const { agent, ruling } = approval
    const { target: _target, call_id: _callId, ...shared } = approval.bound
    const [standing, { same }] = [standingOf(approval), await choicesOf(store, approval)]
    if (standing) listed.push({ ...standing, agent, ...shared, rule: ruling.label, same: same ?? [] })
  }
  return listed
}

export async function maskedCall(
  stored: WithArguments<Approval>,
): Promise<Omit<CallView, 'maskedText'> & { text: string | null }> {
  const { bound, ruling, workspaceId: owner } = stored.approval
  const text = stored.text ?? '{}'
  const { maskedText, ...view } =
    stored.view ?? (await viewOnAnyThread({ text, bound, ruling }, { owner, size: text.length }))
  const warnings = ruling.ranAs ? [ALREADY_RAN, ...view.warnings] : view.warnings
  const claimedTarget = ruling.maskedTarget ?? view.claimedTarget
  return { ...view, claimedTarget, warnings, text: stored.text && (maskedText ?? stored.text) }
}
