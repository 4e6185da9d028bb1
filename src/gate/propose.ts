// Calls sent without the approval header.
import { type Approval, lockApproval } from '../approvals/approval.js'
import { holdCalls, type NewApproval } from '../approvals/hold.js'
import { cancel, expire } from '../approvals/transitions.js'
import { appendEvents, type NewEvent, SYSTEM } from '../events/append.js'
import { limitOf, pastLimit, type Ruling, ruleOn, termsStand } from '../policy/ruling.js'
import type { EvaluateAnswer } from '../protocol/call.js'
import { Refusal } from '../protocol/errors.js'
import { newId } from '../protocol/ids.js'
import { type Allowance, createAllowance } from './allowance.js'
import { alreadyRan, denied, ended, evaluatedEvent, held, retriedEvent, run } from './answers.js'
import type { Call } from './call.js'
import { type History, type Ruled, withHistory } from './history.js'
import { addNotices, type NewNotice } from './notices.js'
import type { Turn } from './turn.js'

export interface Proposal {
  call: Call
  /** It came with an approval that is already spent, so it may not run without a new one. */
  isReplay: boolean
}

type Case = Proposal & Ruled & { history: History }

/** What a batch will write when it ends. */
interface Draft {
  allowance: Allowance
  /** By call hash, so that twins in one batch share an approval. */
  holds: Map<string, NewApproval>
  events: NewEvent[]
  notices: NewNotice[]
}

/** Answers a batch of one agent's calls, in order. A refusal is a value, so that it spares the others. */
export async function propose(turn: Turn, proposals: Proposal[]): Promise<(EvaluateAnswer | Refusal)[]> {
  const { tx, policy } = turn
  const draft: Draft = {
    allowance: createAllowance(tx.db, turn.agent),
    holds: new Map(),
    events: [],
    notices: [],
  }
  const ruled = proposals.map((proposal) => ({ ...proposal, ruling: ruleOn(policy, proposal.call) }))
  const answers: (EvaluateAnswer | Refusal)[] = []
  for (const each of await withHistory(tx.db, ruled)) {
    answers.push((await answerByHistory(turn, draft, each)) ?? (await answerByPolicy(turn, draft, each)))
  }
  await Promise.all([
    holdCalls(tx, [...draft.holds.values()]),
    appendEvents(tx, draft.events),
    addNotices(tx.db, draft.notices),
    draft.allowance.save(),
  ])
  return answers
}

async function answerByHistory(
  { tx }: Turn,
  draft: Draft,
  { call, ruling, history }: Case,
): Promise<EvaluateAnswer | undefined> {
  const read = async (id: string | null): Promise<Approval | undefined> =>
    id ? lockApproval(tx.db, id) : undefined
  const retried = (id: string, answer: EvaluateAnswer): EvaluateAnswer => {
    draft.events.push(retriedEvent(call, id, answer))
    return answer
  }

  const claimed = call.bound.call_id === null ? undefined : await read(history.claimed)
  if (claimed) return retried(claimed.id, alreadyRan(claimed))

  const twin = draft.holds.get(call.callHash)
  if (twin) return retried(twin.id, held(twin))

  const open = await read(history.open)
  if (open?.settledAt === null) {
    if (!open.lapsed && termsStand(open.terms, ruling)) return retried(open.id, held(open))
    await cancel(tx, [open.id], 'policy_changed', SYSTEM)
    await expire(tx, [open.id])
  }
  if (ruling.verdict === 'deny') return undefined

  // The open approval can have been rejected since the history was read.
  const rejected = open?.state === 'rejected' ? open : await read(history.rejected)
  return rejected && retried(rejected.id, ended(rejected))
}

async function answerByPolicy(turn: Turn, draft: Draft, each: Case): Promise<EvaluateAnswer | Refusal> {
  const { call, history } = each
  const id = newId()
  const ruling = await finalRuling(turn, draft.allowance, each)
  const { channel, maxPending } = ruling.rule.review

  if (ruling.verdict === 'pending_approval' && !(await draft.allowance.takeHold(maxPending))) {
    const message = `agent "${call.agent}" has reached max_pending (${maxPending} open holds); wait for a decision, or cancel one`
    return new Refusal('too_many_pending', message)
  }
  draft.events.push(evaluatedEvent(call, id, ruling, turn))
  if (ruling.verdict === 'deny') return denied(call, id, ruling)
  if (ruling.verdict === 'pending_approval') {
    const approval = approvalOf(turn, call, id, ruling, history.claimed)
    draft.holds.set(call.callHash, approval)
    return held(approval)
  }
  if (ruling.verdict === 'notify' && !turn.policy.shadowMode)
    draft.notices.push({ workspaceId: call.workspaceId, channel: channel ?? '', call: id })
  return run(ruling.verdict, id, turn.version)
}

async function finalRuling(
  { policy }: Turn,
  allowance: Allowance,
  { ruling, isReplay }: Case,
): Promise<Ruling> {
  if (ruling.verdict === 'deny' || ruling.verdict === 'pending_approval') return ruling
  if (isReplay) {
    const factor = 'the call came with an approval that was already used'
    const because = `policy "${policy.name}": ${factor}`
    return {
      ...ruling,
      verdict: 'pending_approval',
      shadowed: null,
      reasonCode: 'already_ran',
      because,
      factors: [factor],
    }
  }
  const limit = limitOf(ruling)
  return limit && !(await allowance.takeCall(ruling.rule, limit)) ? pastLimit(policy, ruling) : ruling
}

function approvalOf(
  { policy, version }: Turn,
  call: Call,
  id: string,
  ruling: Ruling,
  ranAs: string | null,
): NewApproval {
  const { workspaceId, agent, callHash, intentHash, argsHash, bound, agentNotes, normalizedArguments } = call
  const { because, reasonCode, factors, terms } = ruling
  const { label, risk, reversibility, compensation, target, review } = ruling.rule
  const { masks } = policy.forTool(call.toolName)
  return {
    ...{
      id,
      workspaceId,
      agent,
      callHash,
      intentHash,
      argsHash,
      bound,
      agentNotes,
      normalizedArguments,
      terms,
    },
    ruling: {
      because,
      label,
      reasonCode,
      factors,
      risk,
      reversibility,
      compensation,
      target,
      masks,
      review,
      ranAs,
    },
    policyVersion: version,
  }
}
