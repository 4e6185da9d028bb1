// What an agent's key calls.
import { z } from 'zod'
import { APPROVAL_HEADER } from '../../../protocol/http.js'
import * as approval from '../../../protocol/schemas/approval.js'
import * as call from '../../../protocol/schemas/call.js'
import { id } from '../../../protocol/schemas/fields.js'

import { AGENT, type Operations } from './operation.js'

const mcp = (name: string, summary: string): Operations[string] => ({
  name,
  summary,
  access: 'gateway',
  answers: { 200: ["As MCP's Streamable HTTP transport defines it"] },
})

const relay = (name: string, summary: string): Operations[string] => ({
  name,
  summary,
  access: 'gateway',
  answers: { 200: ["As the provider's API defines it"] },
})

export const AGENT_OPERATIONS: Operations = {
  [`POST ${AGENT}/evaluate`]: {
    name: 'evaluate',
    summary: 'Ask whether a call may run, or claim its approval',
    access: 'gateway',
    headers: z.object({ [APPROVAL_HEADER]: id.optional().describe('The approval to claim') }),
    query: call.evaluateQuery,
    body: call.evaluateRequest,
    answers: {
      200: ['Run the tool. No other answer means that', call.runAnswer],
      400: [
        'Held for approval, blocked, or to be proposed again with cleaned arguments',
        z.union([call.heldAnswer, call.blockedAnswer, call.sanitizedAnswer]),
      ],
      409: ['The same call, with a call_id, already ran', call.alreadyRanAnswer],
      429: ['The agent has too many open holds', call.errorAnswer],
    },
  },
  [`GET ${AGENT}/approvals/{id}`]: {
    name: 'pollApproval',
    summary: 'Read an approval, waiting up to `wait` seconds (55 at most) for it to leave pending',
    access: 'gateway',
    query: approval.pollQuery,
    answers: { 200: ['The approval', approval.approvalView] },
  },
  [`POST ${AGENT}/approvals/{id}/cancel`]: {
    name: 'cancelApproval',
    summary: 'Withdraw an approval that is still open',
    access: 'gateway',
    answers: { 200: ['The approval', approval.approvalView] },
  },
  [`POST ${AGENT}/outcomes`]: {
    name: 'reportOutcome',
    summary: 'Report how a call went',
    access: 'gateway',
    body: call.outcomeRequest,
    answers: {
      200: ['The outcome that stands: the first one reported', z.object({ id, outcome: call.outcome })],
    },
  },
  [`POST ${AGENT}/costs`]: {
    name: 'reportCost',
    summary: 'Add to what a run has cost, for cap_cost rules',
    access: 'gateway',
    body: call.costRequest,
    answers: { 200: ["The run's total", z.object({ spent_cents: z.number() })] },
  },
  [`POST ${AGENT}/mcp/{name}`]: mcp(
    'sendMcpMessage',
    'Send a message to an MCP upstream; a tools/call is gated',
  ),
  [`GET ${AGENT}/mcp/{name}`]: mcp('openMcpStream', "Open an MCP upstream's stream of messages"),
  [`DELETE ${AGENT}/mcp/{name}`]: mcp('endMcpSession', 'End a session with an MCP upstream'),
  [`POST ${AGENT}/relay/{name}/chat/completions`]: relay(
    'relayChat',
    "OpenAI's Chat Completions, with its calls gated",
  ),
  [`POST ${AGENT}/relay/{name}/responses`]: relay(
    'relayResponse',
    "OpenAI's Responses, with its calls gated",
  ),
  [`POST ${AGENT}/relay/{name}/v1/messages`]: relay(
    'relayMessage',
    "Anthropic's Messages, with its calls gated",
  ),
}
