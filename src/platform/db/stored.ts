import type { z } from 'zod'

/** Reads JSON that this or an earlier release stored. Throws if it does not have the shape that its type claims. */
export function parseStored<T>(schema: z.ZodType<T>, text: string): T {
  return schema.parse(JSON.parse(text))
}
