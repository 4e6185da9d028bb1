// What the gate can answer, and the event that records each answer.
import type { Approval } from '../approvals/approval.js'
import { agentActor, type NewEvent } from '../events/append.js'
import type { Policy } from '../policy/compile.js'
import { boundedCopy } from '../policy/mask.js'
import type { Ruling } from '../policy/ruling.js'
import type { EvaluateAnswer, RunVerdict } from '../protocol/call.js'
import { APPROVAL_HEADER } from '../protocol/http.js'
import type { Call } from './call.js'

const RISK_SCORE = { low: 25, medium: 50, high: 75, critical: 100 }

/** A policy, with its version. */
export interface Governing {
  policy: Policy
  version: number
}

export function run(verdict: RunVerdict, id: string, policyVersion: number): EvaluateAnswer {
  return { verdict, id, policy_version: policyVersion }
}

export function held({ id, bound, ruling }: Pick<Approval, 'id' | 'bound' | 'ruling'>): EvaluateAnswer {
  return {
    verdict: 'pending_approval',
    approval_id: id,
    error: {
      code: 'firewall_approval_pending',
      message: `tool "${bound.tool_name}" held for approval (${ruling.label}) — resolve approval ${id} and retry with header ${APPROVAL_HEADER}`,
      metadata: {
        reason_code: ruling.reasonCode,
        factors: ruling.factors,
        risk_score: RISK_SCORE[ruling.risk ?? 'medium'],
      },
    },
  }
}

export function denied(call: Call, id: string, { because, reasonCode, factors }: Ruling): EvaluateAnswer {
  const message = `tool "${call.toolName}" blocked by ${because}`
  return {
    verdict: 'deny',
    id,
    error: { code: 'firewall_blocked', message, metadata: { reason_code: reasonCode, factors } },
  }
}

/** The answer for an approval that was rejected, expired or cancelled. */
export function ended({ id, state, bound, reason: stored }: Approval): EvaluateAnswer {
  const reason = state === 'expired' ? null : stored
  const what = state === 'expired' ? 'has expired' : `was ${state}`
  return {
    verdict: 'deny',
    id,
    error: {
      code: 'firewall_blocked',
      message: `tool "${bound.tool_name}" blocked: approval ${id} ${what}${reason ? `: ${reason}` : ''}`,
      metadata: { reason_code: `approval_${state}`, approval_id: id, reason },
    },
  }
}

export function alreadyRan({ id, bound, outcome }: Approval): EvaluateAnswer {
  const message = `tool "${bound.tool_name}" already ran under approval ${id}, and a call with a call_id runs at most once`
  return { approval_id: id, outcome, error: { code: 'firewall_already_used', message } }
}

function entryOf({ workspaceId, agent, toolName }: Call, id: string): Omit<NewEvent, 'type'> {
  return { workspaceId, call: id, actor: agentActor(agent), agent, tool: toolName }
}

/** A new call met the policy. */
export function evaluatedEvent(
  call: Call,
  id: string,
  ruling: Ruling,
  { policy, version }: Governing,
): NewEvent {
  const { tool_name: _, ...bound } = call.bound
  return {
    ...entryOf(call, id),
    type: 'evaluated',
    verdict: ruling.verdict,
    detail: {
      reason: ruling.because,
      reason_code: ruling.reasonCode,
      rule: ruling.rule.label,
      shadowed: ruling.shadowed,
      policy_version: version,
      args_hash: call.argsHash,
      ...bound,
    },
    copy: boundedCopy(call.args, policy.forTool(call.toolName).masks),
  }
}

/** A call was sent again, and its approval gave the answer. */
export function retriedEvent(call: Call, approvalId: string, answer: EvaluateAnswer): NewEvent {
  return {
    ...entryOf(call, approvalId),
    type: 'retried',
    verdict: 'verdict' in answer ? answer.verdict : 'deny',
    detail: { reason: 'error' in answer ? answer.error.message : 'the claim was answered again' },
  }
}
