// A route of the API, in terms of the schemas that the route itself uses.
import type { z } from 'zod'
import type { Role } from '../../../protocol/schemas/workspace.js'

export type Access = Role | 'root' | 'signature' | 'anyone'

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

/** By method and path, as in `GET /healthz`. */
export type Operations = Record<string, Operation>

export const AGENT = '/api/v1/firewall'
export const FIREWALL = '/api/workspace/firewall'
