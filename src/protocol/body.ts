import type { z } from 'zod'
import { Refusal } from './errors.js'
import { isJsonObject, parseJson } from './json.js'
import { decodeText } from './text.js'
import { validate } from './validate.js'

/** Reads a request's body without loss, or throws `invalid_request` naming the cause. */
export function parseBody<Schema extends z.ZodType>(schema: Schema, bytes: Uint8Array): z.output<Schema> {
  const body = parseJson(decodeText(bytes, 'the body'), 'the body', 1)
  if (!isJsonObject(body)) throw new Refusal('invalid_request', 'the body must be a JSON object')
  return validate(schema, body)
}
