// The OpenAPI document, derived from the zod schemas.
import { readFileSync } from 'node:fs'
import { Router } from 'express'
import { z } from 'zod'
import { policyDocument } from '../policy/document/document.js'
import { errorAnswer } from '../protocol/call.js'
import { SIGNATURE_HEADER } from '../protocol/http.js'
import { type Access, NAMED, OPERATIONS, type Operation } from './openapi-operations.js'

/** What a sender writes, which also leaves answers free to gain fields. */
const AS_SENT = { io: 'input', unrepresentable: 'any' } as const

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
}

/** Gives a schema a place among the components, under `name` unless it has one, and refers to it. */
type Refer = (schema: z.ZodType, name: string) => { $ref: string }

export function openApiRoute(): Router {
  let document: object | undefined
  return Router().get('/openapi.json', (_request, response) => {
    document ??= buildDocument()
    response.json(document)
  })
}

function buildDocument(): object {
  const { version, description } = JSON.parse(
    readFileSync(new URL('../../package.json', import.meta.url), 'utf8'),
  )
  const uri = (id: string): string => `#/components/schemas/${id}`
  const registry = z.registry<{ id: string }>()
  const refer: Refer = (schema, name) => {
    if (!registry.has(schema)) registry.add(schema, { id: name })
    return { $ref: uri(registry.get(schema)?.id ?? name) }
  }
  for (const [name, schema] of Object.entries(NAMED)) refer(schema, name)

  const paths: Record<string, object> = {}
  for (const [route, operation] of Object.entries(OPERATIONS)) {
    const [method = '', path = ''] = route.split(' ')
    paths[path] = { ...paths[path], [method.toLowerCase()]: describe(path, operation, refer) }
  }
  const schemas = Object.entries(z.toJSONSchema(registry, { ...AS_SENT, uri }).schemas).map(
    ([name, { $id: _id, $schema: _dialect, ...schema }]) => [name, schema],
  )
  return {
    openapi: '3.1.0',
    info: { title: 'Holdpoint', version, description },
    paths,
    components: { schemas: Object.fromEntries(schemas), securitySchemes: SECURITY_SCHEMES },
  }
}

function describe(path: string, operation: Operation, refer: Refer): object {
  const { name, summary, access, query, headers, body, answers } = operation
  const title = name.replace(/^./, (first) => first.toUpperCase())
  const contentOf = (schema: z.ZodType | string, suffix: string): object => {
    if (typeof schema === 'string') return { [schema]: { schema: { type: 'string' } } }
    return { 'application/json': { schema: refer(schema, title + suffix) } }
  }
  const responses = Object.entries(answers).map(([status, [description, schema]]) => [
    status,
    {
      description,
      content: schema && contentOf(schema, Number(status) < 300 ? 'Answer' : `Answer${status}`),
    },
  ])
  const failure = {
    description: 'Refused or failed; `error.code` says why',
    content: contentOf(errorAnswer, ''),
  }
  const inPath = Object.fromEntries([...path.matchAll(/\{(\w+)\}/g)].map(([, field]) => [field, z.string()]))
  const yaml = body === policyDocument && { 'application/yaml': { schema: refer(policyDocument, '') } }
  return {
    operationId: name,
    summary,
    description: NEEDS[access],
    security: access === 'anyone' ? [] : [{ [access === 'signature' ? 'signature' : 'key']: [] }],
    parameters: [
      ...parametersOf(z.object(inPath), 'path'),
      ...(query ? parametersOf(query, 'query') : []),
      ...(headers ? parametersOf(headers, 'header') : []),
    ],
    requestBody: body && { required: true, content: { ...contentOf(body, 'Request'), ...yaml } },
    responses: { ...Object.fromEntries(responses), default: failure },
  }
}

function parametersOf(fields: z.ZodObject, place: string): object[] {
  const { properties = {}, required = [] } = z.toJSONSchema(fields, AS_SENT)
  return Object.entries(properties).map(([name, schema]) => ({
    name,
    in: place,
    required: required.includes(name),
    schema,
  }))
}
