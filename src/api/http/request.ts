// Reading a request: who sent it, and its body.
import type { Request } from 'express'
import { z } from 'zod'
import {
  type Agent,
  asAgent,
  type Keyring,
  type Principal,
  requireRole,
  unauthorized,
} from '../../core/workspaces/keyring.js'
import { withBody } from '../../platform/threads/intake.js'
import { Refusal } from '../../protocol/errors.js'
import { sha256 } from '../../protocol/ids.js'
import type { Role } from '../../protocol/schemas/workspace.js'
import { validate } from '../../protocol/validate.js'
import { type Body, type BodyName, bodyOf } from './bodies.js'

function tokenHashOf(request: Request): string {
  const token = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? '')?.[1]
  if (!token) throw unauthorized()
  return sha256(token)
}

/** A key that can decide or administer is checked against the database every time. */
export async function authenticate(
  keyring: Keyring,
  request: Request,
  role: Exclude<Role, 'gateway'>,
): Promise<Principal> {
  return requireRole(await keyring.verify(tokenHashOf(request)), role)
}

export async function authenticateAgent(keyring: Keyring, request: Request): Promise<Agent> {
  return asAgent(await keyring.verifyCached(tokenHashOf(request)))
}

export async function authenticateRoot(keyring: Keyring, request: Request): Promise<Principal> {
  const principal = await authenticate(keyring, request, 'admin')
  if (principal.isRoot) return principal
  throw new Refusal('forbidden', 'this needs the root token (HOLDPOINT_ADMIN_TOKEN)')
}

export function readBody<Name extends BodyName>(
  name: Name,
  request: Request,
  { tokenHash }: Principal,
): Promise<Body<Name>> {
  return withBody(request, tokenHash, (bytes) => bodyOf(name, bytes, tokenHash))
}

/** An empty parameter is an absent one, unless its name is unknown. */
export function readQuery<Schema extends z.ZodObject>(schema: Schema, request: Request): z.output<Schema> {
  const given = Object.entries(request.query).filter(
    ([name, value]) => value !== '' || !(name in schema.shape),
  )
  return validate(schema, Object.fromEntries(given))
}

const noParameters = z.strictObject({})

/** For a list that has no filter. One that was sent must not seem to have been applied. */
export function refuseQuery(request: Request): void {
  readQuery(noParameters, request)
}
