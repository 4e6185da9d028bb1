// From a request's bytes to a call and its ruling. All the work that grows with a call's size is done here.

import { threaded } from '../../platform/threads/pool.js'
import { type PolicyJson, restorePolicy } from '../../policy/restore.js'
import { type Ruling, ruleOn } from '../../policy/ruling.js'
import { parseBody } from '../../protocol/body.js'
import { sha256 } from '../../protocol/ids.js'
import { normalize } from '../../protocol/json.js'
import {
  argumentsOf,
  type BoundFields,
  type EvaluateRequest,
  evaluateRequest,
} from '../../protocol/schemas/call.js'
import { sameValues } from '../review/choices.js'
import type { Agent } from '../workspaces/keyring.js'
import { type Disclosure, disclose } from './disclosure.js'

/** One proposed tool call, with everything that identifies it worked out. */
export interface Call extends Disclosure {
  workspaceId: string
  agent: string
  bound: BoundFields
  normalizedArguments: string
  argsHash: string
  /** Equal for the same call: same workspace, same agent, and every bound field equal. */
  callHash: string
  /** Equal for the same call, `call_id` and `run_id` aside. */
  intentHash: string
  claimTokenHash: string | null
  /** How long the agent will wait for a decision, if it said. */
  waitSeconds: number | null
  /** Equal for the calls that one standing approval covers. Null if the rule has none, or a value is missing. */
  standingScope: string | null
}

export interface VersionedRuling extends Ruling {
  policyVersion: number
}

export interface RuledCall {
  call: Call
  ruling: VersionedRuling
}

interface Request {
  agent: Agent
  body: Uint8Array
  /** The policy of the agent's `policyVersion`. */
  policy: PolicyJson
}

export async function ruleOnRequest({ agent, body, policy }: Request): Promise<RuledCall> {
  return ruleOnCall(agent, parseBody(evaluateRequest, body), policy)
}

export async function ruleOnCall(
  agent: Pick<Agent, 'workspaceId' | 'name' | 'slackUserId' | 'policyVersion'>,
  request: EvaluateRequest,
  policy: PolicyJson,
): Promise<RuledCall> {
  const { workspaceId, name, policyVersion } = agent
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
    on_behalf_of: agent.slackUserId ?? request.on_behalf_of ?? null,
  }
  // These hashes are stored. Changing what they cover would orphan every open approval.
  const { tool_name, tool_version, skill_name, target, on_behalf_of, run_id, call_id } = bound
  const intent = [workspaceId, name, tool_name, tool_version, skill_name, target, on_behalf_of, argsHash]
  const intentHash = sha256(JSON.stringify(intent))

  const ruling = ruleOn(await restorePolicy(policy), { agent: name, bound, args })
  const { standing } = ruling.rule.review
  const same = standing && sameValues(args, target, standing.same)
  const scope = same && [workspaceId, name, tool_name, tool_version, skill_name, run_id, on_behalf_of, same]
  const call = {
    workspaceId,
    agent: name,
    bound,
    normalizedArguments,
    argsHash,
    callHash: sha256(JSON.stringify([intentHash, run_id, call_id])),
    intentHash,
    claimTokenHash: request.claim_token ? sha256(request.claim_token) : null,
    waitSeconds: request.wait_seconds ?? null,
    standingScope: scope ? sha256(normalize([scope, ruling.terms, standing])) : null,
    ...disclose({ request, bound, args, argsHash }, ruling),
  }
  return { call, ruling: Object.assign(ruling, { policyVersion }) }
}

const ruleOnAnyThread = threaded('ruleOnRequest', ruleOnRequest)

/** Throws `invalid_request` if the body is no call. */
export function readCall(request: Request): Promise<RuledCall> {
  return ruleOnAnyThread(request, {
    owner: request.agent.workspaceId,
    key: request.agent.tokenHash,
    size: request.body.length,
  })
}
