// Every route of the API, in terms of the schemas that the routes themselves use.
import { z } from 'zod'
import { policyDocument } from '../policy/document/document.js'
import * as approval from '../protocol/approval.js'
import * as approvalList from '../protocol/approval-list.js'
import * as call from '../protocol/call.js'
import * as event from '../protocol/event.js'
import { id } from '../protocol/fields.js'
import { APPROVAL_HEADER } from '../protocol/http.js'
import * as upstream from '../protocol/upstream.js'
import { webhookRequest, webhookView } from '../protocol/webhook.js'
import * as workspace from '../protocol/workspace.js'

export type Access = workspace.Role | 'root' | 'signature' | 'anyone'

export interface Operation {
  name: string
  summary: string
  access: Access
  query?: z.ZodObject
  headers?: z.ZodObject
  body?: z.ZodType
  /** By status: what it means, and its body. A string is the media type of a body that is not JSON. */
  answers: Record<number, [meaning: string, body?: z.ZodType | string]>
}

/** The schemas that have a name in the document, and so a type in a generated client. */
export const NAMED: Record<string, z.ZodType> = {
  Call: call.evaluateRequest,
  Run: call.runAnswer,
  Held: call.heldAnswer,
  Blocked: call.blockedAnswer,
  Sanitized: call.sanitizedAnswer,
  AlreadyRan: call.alreadyRanAnswer,
  Outcome: call.outcome,
  Error: call.errorAnswer,
  Approval: approval.approvalView,
  ApprovalWithArguments: approval.reviewerView,
  Event: event.eventView,
  Key: workspace.keyView,
  Settings: workspace.settingsView,
  Policy: policyDocument,
}

const AGENT = '/api/v1/firewall'
const FIREWALL = '/api/workspace/firewall'

const storedPolicy = z.object({ version: z.int(), policy: policyDocument })

export const OPERATIONS: Record<string, Operation> = {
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
  [`POST ${AGENT}/approvals/{id}/callback`]: {
    name: 'decideByCallback',
    summary: 'Decide an approval with a signed request',
    access: 'signature',
    body: approval.callbackRequest,
    answers: { 200: ['The approval, and whether this request counted', approval.decisionAnswer] },
  },
  [`POST ${AGENT}/approvals/{id}/end-standing`]: {
    name: 'endStandingByCallback',
    summary: 'End a standing approval with a signed request',
    access: 'signature',
    body: approval.endStandingRequest,
    answers: {
      200: ['The approval that granted it, and whether it was still in force', approval.decisionAnswer],
    },
  },
  [`GET ${FIREWALL}/standing`]: {
    name: 'listStanding',
    summary: 'List the standing approvals in force',
    access: 'auditor',
    answers: { 200: ['The standing approvals', z.object({ standing: z.array(approval.standingInForce) })] },
  },
  [`DELETE ${FIREWALL}/standing/{id}`]: {
    name: 'endStanding',
    summary: 'End a standing approval',
    access: 'developer',
    answers: { 204: ['It covers no more calls'] },
  },
  'POST /api/workspaces/{id}/callback-check': {
    name: 'checkCallback',
    summary: "Test a signature, made over the workspace's id, without deciding anything",
    access: 'signature',
    answers: { 204: ['The signature is valid'] },
  },
  [`GET ${FIREWALL}/approvals`]: {
    name: 'listApprovals',
    summary: 'List approvals, oldest first',
    access: 'auditor',
    query: approvalList.approvalsQuery,
    answers: { 200: ['A page', approvalList.approvalPage] },
  },
  [`POST ${FIREWALL}/approvals/decisions`]: {
    name: 'decideMany',
    summary: 'Decide up to 100 approvals, each on its own',
    access: 'developer',
    body: approvalList.decisionsRequest,
    answers: { 200: ['What became of each, in order', approvalList.decisionsAnswer] },
  },
  [`GET ${FIREWALL}/approvals/{id}`]: {
    name: 'readApproval',
    summary: 'Read an approval with its masked arguments',
    access: 'auditor',
    answers: { 200: ['The approval', approval.reviewerView] },
  },
  [`PATCH ${FIREWALL}/approvals/{id}`]: {
    name: 'decide',
    summary: 'Decide an approval',
    access: 'developer',
    body: approval.decisionRequest,
    answers: {
      200: [
        'The approval, and whether this request counted',
        approval.reviewerView.extend({ applied: z.boolean() }),
      ],
    },
  },
  [`GET ${FIREWALL}/events`]: {
    name: 'listEvents',
    summary: 'Read the log',
    access: 'auditor',
    query: event.eventsQuery,
    answers: { 200: ['A page', event.eventPage] },
  },
  [`GET ${FIREWALL}/policy`]: {
    name: 'readPolicy',
    summary: 'Read the policy in force; with Accept: application/yaml, as it was written',
    access: 'viewer',
    answers: { 200: ['The policy', storedPolicy] },
  },
  [`PUT ${FIREWALL}/policy`]: {
    name: 'putPolicy',
    summary: 'Put a policy in force, as JSON or application/yaml. A developer may do a dry run',
    access: 'admin',
    query: workspace.policyQuery,
    headers: z.object({
      'If-Match': z.string().optional().describe('The version that this one must replace'),
    }),
    body: policyDocument,
    answers: {
      200: [
        'The policy, and how many open approvals it cancelled or would cancel',
        z.union([
          storedPolicy.extend({ changed: z.boolean(), cancelled: z.int() }),
          z.object({ dry_run: z.literal(true), cancelled: z.int(), policy: policyDocument }),
        ]),
      ],
      412: ['Another version than that of If-Match is in force', call.errorAnswer],
    },
  },
  [`GET ${FIREWALL}/policy/versions`]: {
    name: 'listPolicyVersions',
    summary: 'List the versions of the policy, newest first',
    access: 'viewer',
    answers: { 200: ['The versions', z.object({ versions: z.array(workspace.policyVersionView) })] },
  },
  [`GET ${FIREWALL}/policy/versions/{version}`]: {
    name: 'readPolicyVersion',
    summary: 'Read one version of the policy',
    access: 'viewer',
    answers: { 200: ['The policy', storedPolicy] },
  },
  [`GET ${FIREWALL}/settings`]: {
    name: 'readSettings',
    summary: "Read the workspace's settings",
    access: 'viewer',
    answers: { 200: ['The settings', workspace.settingsView] },
  },
  [`PUT ${FIREWALL}/settings`]: {
    name: 'updateSettings',
    summary: 'Change the settings that are given; null clears one',
    access: 'admin',
    body: workspace.settingsRequest,
    answers: { 200: ['The settings', workspace.settingsView] },
  },
  'GET /api/workspace/keys': {
    name: 'listKeys',
    summary: 'List the keys that are not revoked',
    access: 'admin',
    answers: { 200: ['The keys', z.object({ keys: z.array(workspace.keyView) })] },
  },
  'POST /api/workspace/keys': {
    name: 'createKey',
    summary: 'Create a key',
    access: 'admin',
    body: workspace.keyRequest,
    answers: {
      201: ['The key. Its token is not shown again', workspace.keyView.extend({ token: z.string() })],
    },
  },
  'DELETE /api/workspace/keys/{id}': {
    name: 'revokeKey',
    summary: 'Revoke a key',
    access: 'admin',
    answers: { 204: ['The key is revoked'] },
  },
  'GET /api/workspace/upstreams': {
    name: 'listUpstreams',
    summary: 'List the upstreams, without their secrets',
    access: 'viewer',
    answers: { 200: ['The upstreams', z.object({ upstreams: z.array(upstream.upstreamView) })] },
  },
  'PUT /api/workspace/upstreams/{name}': {
    name: 'putUpstream',
    summary: 'Add or replace an upstream. Credentials that are left out stay, unless the url changes',
    access: 'admin',
    body: upstream.upstreamRequest,
    answers: { 200: ['The upstream', upstream.upstreamView] },
  },
  'DELETE /api/workspace/upstreams/{name}': {
    name: 'deleteUpstream',
    summary: 'Delete an upstream and its credentials',
    access: 'admin',
    answers: { 204: ['The upstream is deleted'] },
  },
  'GET /api/workspace/upstreams/{name}/tools': {
    name: 'listUpstreamTools',
    summary: 'Ask an MCP upstream for its tools',
    access: 'admin',
    answers: { 200: ['The tools', z.object({ tools: z.array(upstream.upstreamTool) })] },
  },
  [`GET ${FIREWALL}/audit`]: {
    name: 'exportLog',
    summary: 'Export the whole log with its checkpoints',
    access: 'auditor',
    answers: { 200: ['JSON Lines', 'application/jsonl'] },
  },
  'GET /.well-known/jwks.json': {
    name: 'readKeys',
    summary: 'Read the public keys that verify receipts and checkpoints',
    access: 'anyone',
    answers: { 200: ['A JSON Web Key Set', z.object({ keys: z.array(z.looseObject({ kid: z.string() })) })] },
  },
  'GET /api/workspace/webhooks': {
    name: 'listWebhooks',
    summary: 'List the webhooks, with their lag and last error',
    access: 'admin',
    answers: { 200: ['The webhooks', z.object({ webhooks: z.array(webhookView) })] },
  },
  'POST /api/workspace/webhooks': {
    name: 'createWebhook',
    summary: 'Post every later event to a URL',
    access: 'admin',
    body: webhookRequest,
    answers: { 201: ['The webhook. Its secret is not shown again', z.object({ id, secret: z.string() })] },
  },
  'DELETE /api/workspace/webhooks/{id}': {
    name: 'deleteWebhook',
    summary: 'Delete a webhook',
    access: 'admin',
    answers: { 204: ['The webhook is deleted'] },
  },
  'GET /api/workspace/doctor': {
    name: 'diagnose',
    summary: 'Check the database, the Slack set-up, the callback and the upstreams',
    access: 'admin',
    answers: { 200: ['The findings', z.object({ checks: z.array(workspace.check) })] },
  },
  'GET /api/workspaces': {
    name: 'listWorkspaces',
    summary: 'List the workspaces',
    access: 'root',
    answers: { 200: ['The workspaces', z.object({ workspaces: z.array(workspace.workspaceView) })] },
  },
  'POST /api/workspaces': {
    name: 'createWorkspace',
    summary: 'Create a workspace',
    access: 'root',
    body: workspace.workspaceRequest,
    answers: {
      201: [
        'The workspace and its first admin key',
        z.object({ id, name: z.string(), admin_token: z.string() }),
      ],
    },
  },
  'GET /metrics': {
    name: 'readMetrics',
    summary: 'Read the metrics',
    access: 'root',
    answers: { 200: ["In Prometheus's text format", 'text/plain'] },
  },
  'GET /healthz': {
    name: 'checkAlive',
    summary: 'Check that the process is alive',
    access: 'anyone',
    answers: { 200: ['Alive', z.object({ status: z.literal('alive') })] },
  },
  'GET /readyz': {
    name: 'checkReady',
    summary: 'Check that the database answers',
    access: 'anyone',
    answers: {
      200: [
        'Ready',
        z.object({
          status: z.literal('ready'),
          database: z.literal('ok'),
          slack: z.string(),
          old_keys_in_use: z.boolean(),
        }),
      ],
    },
  },
  'GET /openapi.json': {
    name: 'readOpenApi',
    summary: 'Read this document',
    access: 'anyone',
    answers: { 200: ['OpenAPI 3.1', z.looseObject({ openapi: z.string() })] },
  },
}
