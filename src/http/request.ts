// Reading a request: who sent it, and its body.
import type { Request } from 'express'
import getRawBody from 'raw-body'
import type { z } from 'zod'
import { Refusal } from '../protocol/errors.js'
import { MAX_BODY_BYTES } from '../protocol/http.js'
import { sha256 } from '../protocol/ids.js'
import { isJsonObject, parseJson } from '../protocol/json.js'
import { decodeText } from '../protocol/text.js'
import { validate } from '../protocol/validate.js'
import type { Role } from '../protocol/workspace.js'
import { type Keyring, type Principal, requireRole, unauthorized } from '../workspaces/keyring.js'

/** Only agents are read from the cache; a key that can decide or administer is checked every time. */
export async function authenticate(keyring: Keyring, request: Request, role: Role): Promise<Principal> {
  const token = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? '')?.[1]
  if (!token) throw unauthorized()
  const verify = role === 'gateway' ? keyring.verifyCached : keyring.verify
  return requireRole(await verify(sha256(token)), role)
}

export async function authenticateRoot(keyring: Keyring, request: Request): Promise<Principal> {
  const principal = await authenticate(keyring, request, 'admin')
  if (principal.isRoot) return principal
  throw new Refusal('forbidden', 'this needs the root token (HOLDPOINT_ADMIN_TOKEN)')
}

export async function readBytes(request: Request): Promise<Buffer> {
  try {
    return await getRawBody(request, { limit: MAX_BODY_BYTES, length: request.headers['content-length'] })
  } catch (error) {
    // The rest is read and dropped, so that the sender gets the answer rather than a reset.
    request.resume()
    const { type, message } = error as getRawBody.RawBodyError
    if (type === 'entity.too.large')
      throw new Refusal('too_large', 'the body is larger than the limit of 1 MiB')
    throw new Refusal('invalid_request', `the body could not be read: ${message}`)
  }
}

export function parseBody<Schema extends z.ZodType>(schema: Schema, bytes: Buffer): z.output<Schema> {
  const body = parseJson(decodeText(bytes, 'the body'), 'the body', 1)
  if (!isJsonObject(body)) throw new Refusal('invalid_request', 'the body must be a JSON object')
  return validate(schema, body)
}

export async function readBody<Schema extends z.ZodType>(
  schema: Schema,
  request: Request,
): Promise<z.output<Schema>> {
  return parseBody(schema, await readBytes(request))
}

/** An empty parameter is an absent one. */
export function readQuery<Schema extends z.ZodType>(schema: Schema, request: Request): z.output<Schema> {
  return validate(
    schema,
    Object.fromEntries(Object.entries(request.query).filter(([, value]) => value !== '')),
  )
}
