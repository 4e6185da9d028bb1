// What people and the log may see of a call.

import type { Ruling } from '../../policy/ruling.js'
import { type ArgumentsCopy, boundedCopy } from '../../policy/secrets/copy.js'
import { mask } from '../../policy/secrets/mask.js'
import { areDefault, wordMasker, wordMasksOf } from '../../policy/secrets/words.js'
import { sha256 } from '../../protocol/ids.js'
import type { JsonObject } from '../../protocol/json.js'
import {
  type AgentNotes,
  argumentsOf,
  type BoundFields,
  type EvaluateRequest,
} from '../../protocol/schemas/call.js'
import { type CallView, viewOfCall } from '../present/call-view.js'

export interface Disclosure {
  /** Masked. */
  agentNotes: AgentNotes
  /** What the call's event keeps. */
  logged: { argsHash: string; target: string | null; copy: ArgumentsCopy }
  /** What reviewers are shown, if the policy holds the call. Any other hold works it out when it is shown. */
  view: CallView | null
}

interface Proposal {
  request: Pick<EvaluateRequest, 'reason' | 'expected_result' | 'evidence'>
  bound: BoundFields
  args: JsonObject
  argsHash: string
}

export function disclose({ request, bound, args, argsHash }: Proposal, ruling: Ruling): Disclosure {
  const { verdict, masks, rule, cleaned, evidence } = ruling
  const shown = mask(cleaned ? argumentsOf({ arguments: cleaned.text }) : args, masks)
  const wordMasks = wordMasksOf(masks.detect, [...shown.secrets, ...(cleaned?.secrets ?? [])])
  const maskWords = wordMasker(wordMasks)
  const maskField = (text: string | null = null): string | null => text && maskWords(text)
  const copy = boundedCopy({ value: shown.value, masked: [...shown.masked, ...(cleaned?.masked ?? [])] })
  return {
    agentNotes: {
      agent_reason: maskField(request.reason),
      expected_result: maskField(request.expected_result),
      evidence: request.evidence?.map(maskWords) ?? null,
    },
    logged: {
      // With the cleaned text beside it, the hash of the original would give a short secret away.
      argsHash: cleaned && verdict === 'sanitize' ? sha256(cleaned.text) : argsHash,
      target: maskField(bound.target),
      copy: areDefault(wordMasks) ? copy : { ...copy, wordMasks },
    },
    view:
      verdict === 'pending_approval'
        ? viewOfCall(shown, bound, { masks, target: rule.target }, evidence)
        : null,
  }
}
