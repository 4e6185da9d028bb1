// The OpenAPI document, derived from the zod schemas.
import { readFileSync } from 'node:fs'
import { Router } from 'express'
import { z } from 'zod'
import type { ZodOpenApiContentObject, ZodOpenApiOperationObject, ZodOpenApiPathsObject } from 'zod-openapi'
import { policyDocument } from '../../../policy/document/document.js'
import { SIGNATURE_HEADER } from '../../../protocol/http.js'
import * as approval from '../../../protocol/schemas/approval.js'
import * as call from '../../../protocol/schemas/call.js'
import * as event from '../../../protocol/schemas/event.js'
import * as workspace from '../../../protocol/schemas/workspace.js'
import { ADMIN_OPERATIONS } from './admin.js'
import { AGENT_OPERATIONS } from './agent.js'
import type { Access, Operation } from './operation.js'
import { OPERATOR_OPERATIONS } from './operator.js'
import { REVIEW_OPERATIONS } from './review.js'

/** The schemas that have a name in the document, and so a type in a generated client. */
const NAMED: Record<string, z.ZodType> = {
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
}

/** It is named apart from the others, because it only ever describes what is sent. */
const POLICY = policyDocument.meta({ id: 'Policy' })

const NEEDS: Record<Access, string> = {
  anyone: 'Needs no key.',
  gateway: 'Needs a gateway key.',
  viewer: 'Needs a viewer, auditor, developer or admin key.',
  auditor: 'Needs an auditor, developer or admin key.',
  developer: 'Needs a developer or admin key.',
  admin: 'Needs an admin key.',
  root: 'Needs the root token.',
  signature: "Needs a signature made with the workspace's approval_webhook_secret.",
}

const SECURITY_SCHEMES = {
  key: { type: 'http', scheme: 'bearer' },
  signature: {
    type: 'apiKey',
    in: 'header',
    name: SIGNATURE_HEADER,
    description: '`sha256=` and the hex HMAC-SHA256 of the id in the path, a line feed and the raw body',
  },
} as const

export function openApiRoute(): Router {
  let document: Promise<object> | undefined
  return Router().get('/openapi.json', async (_request, response) => {
    document ??= buildDocument()
    response.json(await document)
  })
}

async function buildDocument(): Promise<object> {
  const { createDocument } = await import('zod-openapi')
  const { version, description } = JSON.parse(
    readFileSync(new URL('../../../../package.json', import.meta.url), 'utf8'),
  )
  const paths: ZodOpenApiPathsObject = {}
  const operations = {
    ...AGENT_OPERATIONS,
    ...REVIEW_OPERATIONS,
    ...ADMIN_OPERATIONS,
    ...OPERATOR_OPERATIONS,
  }
  for (const [route, operation] of Object.entries(operations)) {
    const [method = '', path = ''] = route.split(' ')
    paths[path] = { ...paths[path], [method.toLowerCase()]: describe(path, operation) }
  }
  const components = { schemas: NAMED, securitySchemes: SECURITY_SCHEMES }
  return createDocument(
    { openapi: '3.1.0', info: { title: 'Holdpoint', version, description }, paths, components },
    {
      // Answers are free to gain fields.
      override({ jsonSchema, io }) {
        if (io === 'output') delete jsonSchema.additionalProperties
      },
    },
  )
}

function contentOf(body: z.ZodType | string): ZodOpenApiContentObject {
  if (typeof body === 'string') return { [body]: { schema: z.string() } }
  if (body !== policyDocument) return { 'application/json': { schema: body } }
  return { 'application/json': { schema: POLICY }, 'application/yaml': { schema: POLICY } }
}

function describe(path: string, operation: Operation): ZodOpenApiOperationObject {
  const { name, summary, access, query, headers, body, answers } = operation
  const inPath = [...path.matchAll(/\{(\w+)\}/g)].map(([, field]) => [field, z.string()])
  const responses = Object.entries(answers).map(([status, [description, schema]]) => [
    status,
    { description, content: schema && contentOf(schema) },
  ])
  const failure = {
    description: 'Refused or failed; `error.code` says why',
    content: contentOf(call.errorAnswer),
  }
  return {
    operationId: name,
    summary,
    description: NEEDS[access],
    security: access === 'anyone' ? [] : [{ [access === 'signature' ? 'signature' : 'key']: [] }],
    requestParams: {
      path: z.object(Object.fromEntries(inPath)),
      ...(query && { query }),
      ...(headers && { header: headers }),
    },
    requestBody: body && { required: true, content: contentOf(body) },
    responses: { ...Object.fromEntries(responses), default: failure },
  }
}
