import type { AgentNotes, BoundFields } from '../db/schema/approvals.js'
import type { PolicyCall } from '../policy/ruling.js'
import { argumentsOf, type EvaluateRequest } from '../protocol/call.js'
import { sha256 } from '../protocol/ids.js'
import { normalize } from '../protocol/json.js'
import type { Principal } from '../workspaces/keyring.js'

/** One proposed tool call, with everything that identifies it worked out. */
export interface Call extends PolicyCall {
  workspaceId: string
  bound: BoundFields
  agentNotes: AgentNotes
  normalizedArguments: string
  argsHash: string
  /** Equal for the same call: same workspace, same agent, and every bound field equal. */
  callHash: string
  /** Equal for the same call, `call_id` and `run_id` aside. */
  intentHash: string
  claimTokenHash: string | null
}

export function callOf({ workspaceId, name: agent, slackUserId }: Principal, request: EvaluateRequest): Call {
  const args = argumentsOf(request)
  const normalizedArguments = normalize(args)
  const argsHash = sha256(normalizedArguments)
  const bound: BoundFields = {
    tool_name: request.tool_name,
    tool_version: request.tool_version ?? null,
    skill_name: request.skill_name ?? null,
    target: request.target ?? null,
    run_id: request.run_id ?? null,
    call_id: request.call_id ?? null,
    on_behalf_of: slackUserId ?? request.on_behalf_of ?? null,
  }
  // These hashes are stored. Changing what they cover would orphan every open approval.
  const { tool_name, tool_version, skill_name, target, on_behalf_of, run_id, call_id } = bound
  const intent = [workspaceId, agent, tool_name, tool_version, skill_name, target, on_behalf_of, argsHash]
  const intentHash = sha256(JSON.stringify(intent))
  return {
    workspaceId,
    agent,
    toolName: tool_name,
    skillName: skill_name,
    args,
    bound,
    agentNotes: {
      agent_reason: request.reason ?? null,
      expected_result: request.expected_result ?? null,
      evidence: request.evidence ?? null,
    },
    normalizedArguments,
    argsHash,
    callHash: sha256(JSON.stringify([intentHash, run_id, call_id])),
    intentHash,
    claimTokenHash: request.claim_token ? sha256(request.claim_token) : null,
  }
}
