// What reviewers are shown of a call's arguments. Pure, so that it can run on a worker thread.
import { z } from 'zod'
import { formatPath, type Path, valueAt } from '../policy/path.js'
import { type Masks, mask } from '../policy/secrets/mask.js'
import { argumentsOf, type BoundFields } from '../protocol/call.js'
import {
  indent,
  isJsonObject,
  type Json,
  type JsonObject,
  normalize,
  parseJson,
  sortedEntries,
} from '../protocol/json.js'
import { shorten, visible } from '../protocol/text.js'
import { warningsFor } from './warnings.js'

const MAX_LISTED_MASKS = 50
const MAX_PASSAGES = 20

/** Worked out once and stored with the hold, so that a list or a card need not parse the arguments. */
export const callView = z.object({
  /** The normalized arguments with their masks; null if nothing is masked. */
  maskedText: z.string().nullable(),
  /** The masked paths. */
  masked: z.array(z.string()),
  /** The value at the rule's `target` path, as opposed to what the agent claims. */
  target: z.string().nullable(),
  warnings: z.array(z.string()),
})
export type CallView = z.infer<typeof callView>

interface Shaping {
  masks: Masks
  target: Path | null
}

export function viewOfCall(args: JsonObject, bound: BoundFields, { masks, target: path }: Shaping): CallView {
  const { value, masked } = mask(args, masks)
  const listed = masked.slice(0, MAX_LISTED_MASKS).map((path) => shorten(formatPath(path), 200))
  const target = path ? valueAt(value, path) : undefined
  const hasTarget = target !== undefined && typeof target !== 'symbol'
  return {
    maskedText: masked.length ? normalize(value) : null,
    masked: masked.length > listed.length ? [...listed, `and ${masked.length - listed.length} more`] : listed,
    target: hasTarget ? (typeof target === 'string' ? target : normalize(target)) : null,
    warnings: warningsFor([value, ...Object.values(bound)]),
  }
}

export function viewOfText({
  text,
  bound,
  ruling,
}: {
  text: string
  bound: BoundFields
  ruling: Shaping
}): CallView {
  return viewOfCall(argumentsOf({ arguments: text }), bound, ruling)
}

/** A string of several lines, such as SQL or an email, which is hard to read as JSON. */
interface Passage {
  label: string
  text: string
}

export interface Layout {
  indented: string
  passages: Passage[]
}

export function layOut(text: string): Layout {
  const value = parseJson(text)
  return { indented: indent(value), passages: passagesIn(value) }
}

function passagesIn(value: Json, path: Path = [], found: Passage[] = []): Passage[] {
  if (typeof value === 'string' && value.length > 40 && value.includes('\n')) {
    const label = `${shorten(visible(formatPath(path)), 100)}, with its line breaks`
    found.push({ label, text: value.replaceAll('\r\n', '\n').replaceAll('\t', '    ') })
  }
  for (const [step, child] of Array.isArray(value)
    ? value.entries()
    : isJsonObject(value)
      ? sortedEntries(value)
      : []) {
    if (found.length === MAX_PASSAGES) break
    path.push(step)
    passagesIn(child, path, found)
    path.pop()
  }
  return found
}
