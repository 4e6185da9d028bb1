// Schemas whose messages say what to write instead.

import { closest, distance } from 'fastest-levenshtein'
import { z } from 'zod'
import { shorten } from '../../protocol/text.js'
import { plainMessage } from '../../protocol/validate.js'

function suggest(typed: string, known: readonly string[]): string {
  const word = shorten(typed, 60)
  const nearest = known.find((name) => name.startsWith(`${word}_`)) ?? closest(word.toLowerCase(), known)
  const isNear = nearest.startsWith(word) || distance(word.toLowerCase(), nearest) <= nearest.length / 2
  return isNear ? `did you mean "${nearest}"?` : `use one of ${known.join(', ')}`
}

/** An object that refuses unknown fields. The issue's message has one line for each of them. */
export function fields<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === 'unrecognized_keys'
        ? issue.keys.map((key) => `unknown field; ${suggest(key, Object.keys(shape))}`).join('\n')
        : 'must be a mapping of fields',
  })
}

export function oneOf<const Values extends readonly string[]>(values: Values) {
  return z.enum(values, {
    error: ({ input }) => {
      if (typeof input !== 'string') return `must be one of ${values.join(', ')}`
      return `"${shorten(input, 60)}" is not supported; ${suggest(input, values)}`
    },
  })
}

/** Turns what `attempt` throws into an issue. */
export function report(
  context: z.RefinementCtx,
  path: PropertyKey[],
  attempt: () => void,
  subject = '',
): void {
  try {
    attempt()
  } catch (error) {
    context.addIssue({ code: 'custom', path, message: subject + (error as Error).message })
  }
}

/** One value or a list of them. A plain union would say only that neither fits, and not what is wrong. */
export function oneOrMore<Item extends z.ZodType>(item: Item, max: number) {
  const list = z.array(item).min(1, 'is an empty list; add an entry, or leave it out').max(max)
  const { $schema: _, ...shown } = z.toJSONSchema(z.union([item, list]), { io: 'input' })
  return z
    .unknown()
    .meta(shown)
    .transform((value, context): z.output<Item>[] => {
      const result = (Array.isArray(value) ? list : item).safeParse(value, { error: plainMessage })
      for (const issue of result.error?.issues ?? []) context.addIssue({ ...issue, continue: false })
      return [result.data].flat() as z.output<Item>[]
    })
}
