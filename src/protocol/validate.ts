import type { z } from 'zod'
import { Refusal } from './errors.js'
import { shorten } from './text.js'

/** Parses `value`, or throws `invalid_request` naming the fields at fault. */
export function validate<Schema extends z.ZodType>(schema: Schema, value: unknown): z.output<Schema> {
  const result = schema.safeParse(value)
  if (result.success) return result.data
  const causes = result.error.issues.slice(0, 5).map((issue) => {
    const cause =
      issue.code === 'unrecognized_keys' ? `unknown field ${issue.keys.join(', ')}` : issue.message
    return shorten(issue.path.length ? `${issue.path.join('.')}: ${cause}` : cause, 300)
  })
  throw new Refusal('invalid_request', causes.join('; '))
}
