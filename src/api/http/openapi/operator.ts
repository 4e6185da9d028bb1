// What the server's operator calls.
import { z } from 'zod'
import { id } from '../../../protocol/schemas/fields.js'
import * as workspace from '../../../protocol/schemas/workspace.js'

import type { Operations } from './operation.js'

export const OPERATOR_OPERATIONS: Operations = {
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
