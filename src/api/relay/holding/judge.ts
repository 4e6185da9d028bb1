// Puts a reply's calls to the gate, and proposes again those that it cleans or that a reviewer changed.

import type { Proposal } from '../../../core/gate/gate.js'
import { threaded } from '../../../platform/threads/pool.js'
import { applyChanges } from '../../../protocol/changes.js'
import { Refusal } from '../../../protocol/errors.js'
import { MAX_BODY_BYTES } from '../../../protocol/http.js'
import type { EvaluateAnswer } from '../../../protocol/schemas/call.js'
import type { Exchange } from '../exchange.js'
import type { ErrorBody, ToolCall } from '../formats/format.js'

/** Each round follows one cleaning or one change, so only rules that undo each other's work get this far. */
const MAX_ROUNDS = 20

const amendOnAnyThread = threaded('applyChanges', applyChanges)

export interface ProposedCall extends ToolCall {
  approvalId?: string
  /** Whether its arguments are no longer those in the reply. */
  isChanged?: boolean
}

/** An answer of the gate, or one like it, that keeps the reply from the agent. */
export interface Stop extends ErrorBody {
  verdict?: string
  approval_id?: string
  error: ErrorBody['error'] & {
    code: 'firewall_blocked' | 'firewall_approval_pending' | 'firewall_already_used'
  }
}

export type Judgement = { calls: ProposedCall[] } & (
  | { status: 'run' }
  | { status: 'held'; answer: Stop; pendingIds: string[] }
  | { status: 'refused'; answer: Stop }
)

export const approvalIdsOf = (calls: ProposedCall[]): string[] =>
  calls.flatMap(({ approvalId }) => approvalId ?? [])

export function blocked(message: string, metadata: { reason_code: string } & Record<string, unknown>): Stop {
  return { verdict: 'deny', error: { code: 'firewall_blocked', message, metadata } }
}

/** Rethrows any error but `invalid_request`. */
export function blockedAsUnreadable(error: unknown): Stop {
  if (!(error instanceof Refusal) || error.code !== 'invalid_request') throw error
  return blocked(`the model's reply is blocked, because it cannot be read: ${error.message}`, {
    reason_code: 'unreadable_call',
  })
}

function proposalOf(call: ProposedCall, run_id: string | null): Proposal {
  const { name: tool_name, id: call_id, skill, approvalId } = call
  const fields = { tool_name, arguments: call.arguments, skill_name: skill || null, call_id, run_id }
  const body = Buffer.from(JSON.stringify(fields))
  if (body.length > MAX_BODY_BYTES)
    throw new Refusal('invalid_request', 'a call is larger than the limit of 1 MiB')
  return { body, approvalId }
}

function isFinal({ error }: Extract<EvaluateAnswer, { error: unknown }>): boolean {
  return (
    error.code === 'firewall_already_used' || (error.code === 'firewall_blocked' && !error.metadata.amendment)
  )
}

/** The call as it must be proposed next. */
async function follow(
  { agent }: Exchange,
  call: ProposedCall,
  answer: EvaluateAnswer | null,
): Promise<ProposedCall> {
  if (!answer || !('verdict' in answer)) return call
  if (answer.verdict === 'pending_approval') return { ...call, approvalId: answer.approval_id }
  if (answer.verdict === 'sanitize') return { ...call, arguments: answer.arguments, isChanged: true }
  const amendment = answer.verdict === 'deny' && answer.error.metadata.amendment
  if (!amendment) return call
  const load = { owner: agent.workspaceId, key: agent.tokenHash, size: call.arguments.length }
  const changed = await amendOnAnyThread({ text: call.arguments, changes: amendment.changes }, load)
  return { ...call, arguments: changed, approvalId: amendment.approval_id, isChanged: true }
}

export async function judge(exchange: Exchange, proposed: ProposedCall[]): Promise<Judgement> {
  const { services, agent, runId } = exchange
  let calls = proposed
  try {
    for (let round = 0; round < MAX_ROUNDS; round++) {
      const proposals = calls.map((call) => proposalOf(call, runId))
      const answers = await services.gate.evaluateTogether(agent, proposals)
      for (const answer of answers) {
        if (answer) services.metrics.countVerdict(answer)
      }
      if (answers.every((answer) => answer && !('error' in answer))) return { status: 'run', calls }

      calls = await Promise.all(calls.map((call, index) => follow(exchange, call, answers[index] ?? null)))
      const stops = answers.filter((answer) => answer !== null && 'error' in answer)
      const final = stops.find(isFinal)
      if (final) return { status: 'refused', calls, answer: final as Stop }
      const holds = stops.filter((answer) => 'verdict' in answer && answer.verdict === 'pending_approval')
      const [first] = holds
      if (!first) continue
      const metadata = { ...first.error.metadata, approval_ids: approvalIdsOf(calls) }
      const answer = { ...first, error: { ...first.error, metadata } }
      return { status: 'held', calls, answer, pendingIds: holds.map(({ approval_id }) => approval_id) }
    }
    throw new Refusal('invalid_request', `a call was still being changed after ${MAX_ROUNDS} rounds`)
  } catch (error) {
    return { status: 'refused', calls, answer: blockedAsUnreadable(error) }
  }
}
