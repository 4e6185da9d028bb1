// An approval as each audience sees it. Arguments leave this folder only masked.
import type { Store } from '../db/store.js'
import { mask } from '../policy/mask.js'
import { formatPath, type Path, valueAt } from '../policy/path.js'
import type { ApprovalView, ReviewerView } from '../protocol/approval.js'
import { isJsonObject, type Json, type JsonObject, normalize, sortedEntries } from '../protocol/json.js'
import { shorten, visible } from '../protocol/text.js'
import { type Approval, approversOf, readArguments } from './approval.js'
import { deliveryOf } from './delivery.js'
import type { TrackedApproval } from './read.js'
import { warningsFor } from './warnings.js'

const MAX_LISTED_MASKS = 50
const MAX_PASSAGES = 20

/** What a person is shown of a call, in Slack and in the console alike. */
export interface ShownCall {
  /** Masked. Null once retention has erased them. */
  arguments: Json
  /** The masked paths. */
  masked: string[]
  /** The value at the rule's `target` path, as opposed to what the agent claims. */
  target: string | null
  warnings: string[]
}

/** A string of several lines, such as SQL or an email, which is hard to read as JSON. */
interface Passage {
  label: string
  text: string
}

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

export async function showCall(store: Store, approval: Approval): Promise<ShownCall> {
  return shownOf(approval, (await readArguments(store, [approval.id])).get(approval.id))
}

export async function reviewerViews(store: Store, approvals: TrackedApproval[]): Promise<ReviewerView[]> {
  const args = await readArguments(
    store,
    approvals.map(({ id }) => id),
  )
  return approvals.map((approval) => {
    const { arguments: shown, masked, warnings } = shownOf(approval, args.get(approval.id))
    return { ...agentView(approval), arguments: shown === null ? null : normalize(shown), masked, warnings }
  })
}

function shownOf({ ruling, bound }: Approval, args: JsonObject | undefined): ShownCall {
  const { value, masked } = args ? mask(args, ruling.masks) : { value: null, masked: [] }
  const listed = masked.slice(0, MAX_LISTED_MASKS).map((path) => shorten(formatPath(path), 200))
  const target = ruling.target && value !== null ? valueAt(value, ruling.target) : undefined
  const hasTarget = target !== undefined && typeof target !== 'symbol'
  return {
    arguments: value,
    masked: masked.length > listed.length ? [...listed, `and ${masked.length - listed.length} more`] : listed,
    target: hasTarget ? (typeof target === 'string' ? target : normalize(target)) : null,
    warnings: warningsFor([value, ...Object.values(bound)], ruling.ranAs),
  }
}

export function passagesIn(value: Json, path: Path = [], found: Passage[] = []): Passage[] {
  if (typeof value === 'string' && value.length > 40 && value.includes('\n')) {
    const label = `${shorten(visible(formatPath(path)), 100)}, with its line breaks`
    found.push({ label, text: value.replaceAll('\r\n', '\n').replaceAll('\t', '    ') })
  }
  for (const [step, child] of Array.isArray(value)
    ? value.entries()
    : isJsonObject(value)
      ? sortedEntries(value)
      : []) {
    if (found.length === MAX_PASSAGES) break
    path.push(step)
    passagesIn(child, path, found)
    path.pop()
  }
  return found
}
