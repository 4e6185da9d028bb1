// What a workspace's admins call.
import { z } from 'zod'
import { policyDocument } from '../../../policy/document/document.js'
import * as call from '../../../protocol/schemas/call.js'
import { id } from '../../../protocol/schemas/fields.js'
import * as upstream from '../../../protocol/schemas/upstream.js'
import { webhookRequest, webhookView } from '../../../protocol/schemas/webhook.js'
import * as workspace from '../../../protocol/schemas/workspace.js'

import { FIREWALL, type Operations } from './operation.js'

/** A policy is given back as it was sent, not as its schema would leave it. */
const asWritten = z.unknown().meta({ allOf: [{ $ref: '#/components/schemas/Policy' }] })
const storedPolicy = z.object({ version: z.int(), policy: asWritten })

export const ADMIN_OPERATIONS: Operations = {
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
          z.object({ dry_run: z.literal(true), cancelled: z.int(), policy: asWritten }),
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
}
