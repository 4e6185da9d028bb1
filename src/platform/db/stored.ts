import type { z } from 'zod'

/** Reads JSON that this or an earlier release stored. Throws if it does not have the shape that its type claims. */
export function parseStored<T>(schema: z.ZodType<T>, text: string): T {
  return schema.parse(JSON.parse(text))
}

/** A value for a `jsonText` column, in a statement that does not go through the schema. */
export const toJsonText = (value: string | null): string | null =>
  value === null ? null : JSON.stringify(value)
