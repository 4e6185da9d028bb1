// The JSON bodies of requests, by name, because a schema cannot be sent to a worker thread.
import type { z } from 'zod'
import { threaded } from '../../platform/threads/pool.js'
import { parseBody } from '../../protocol/body.js'
import { callbackRequest, decisionRequest, endStandingRequest } from '../../protocol/schemas/approval.js'
import { decisionsRequest } from '../../protocol/schemas/approval-list.js'
import { costRequest, outcomeRequest } from '../../protocol/schemas/call.js'
import { upstreamRequest } from '../../protocol/schemas/upstream.js'
import { webhookRequest } from '../../protocol/schemas/webhook.js'
import { keyRequest, settingsRequest, workspaceRequest } from '../../protocol/schemas/workspace.js'

const BODIES = {
  callback: callbackRequest,
  cost: costRequest,
  decision: decisionRequest,
  decisions: decisionsRequest,
  endStanding: endStandingRequest,
  key: keyRequest,
  outcome: outcomeRequest,
  settings: settingsRequest,
  upstream: upstreamRequest,
  webhook: webhookRequest,
  workspace: workspaceRequest,
}

export type BodyName = keyof typeof BODIES
export type Body<Name extends BodyName> = z.output<(typeof BODIES)[Name]>

export function parseNamedBody({ name, bytes }: { name: BodyName; bytes: Uint8Array }): Body<BodyName> {
  return parseBody(BODIES[name], bytes)
}

const parseOnAnyThread = threaded('parseNamedBody', parseNamedBody)

export function bodyOf<Name extends BodyName>(
  name: Name,
  bytes: Uint8Array,
  owner: string,
): Promise<Body<Name>> {
  return parseOnAnyThread({ name, bytes }, { owner, size: bytes.length }) as Promise<Body<Name>>
}
