// What a reviewer can do with a call besides yes and no. Pure, so that it can run on a worker thread.
import type { Review } from '../../policy/compile.js'
import { MASKED, type Masks, mask } from '../../policy/secrets/mask.js'
import { isNumber, type Json, type JsonObject, normalize } from '../../protocol/json.js'
import { formatPath, type Path, valueAt } from '../../protocol/path.js'
import { argumentsOf, type BoundFields } from '../../protocol/schemas/call.js'

export interface EditableValue {
  path: string
  type: 'string' | 'number' | 'boolean'
  /** A string as it is, and anything else as JSON. */
  text: string
}

export interface Choices {
  editable: EditableValue[]
  /** The values that a standing approval would require, masked, as JSON. Null if it could cover no call. */
  same: { name: string; json: string }[] | null
}

export function typeOf(value: unknown): EditableValue['type'] | undefined {
  if (isNumber(value)) return 'number'
  const type = typeof value
  return type === 'string' || type === 'boolean' ? type : undefined
}

/** The value at a path, or why a reviewer cannot change it. `shown` is `args` with its masks. */
export function editableAt(args: JsonObject, shown: Json, path: Path): EditableValue | { problem: string } {
  const value = valueAt(args, path)
  if (typeof value === 'symbol') return { problem: 'is absent from the call' }
  const type = typeOf(value)
  if (!type) return { problem: 'is not a string, a number or a boolean' }
  if (valueAt(shown, path) !== value) return { problem: 'is masked' }
  return { path: formatPath(path), type, text: String(value) }
}

/** The values at a standing approval's `same`. Undefined if one is missing, which never matches. */
export function sameValues(args: Json, target: string | null, same: (Path | 'target')[]): Json[] | undefined {
  const values = same.map((at) => (at === 'target' ? target : valueAt(args, at)))
  return values.every((value): value is Json => value !== null && typeof value !== 'symbol')
    ? values
    : undefined
}

interface HeldCall {
  text: string
  bound: BoundFields
  /** The call's own `target`, masked. */
  claimedTarget: string | null
  ruling: { masks: Masks; review: Review }
}

export function choicesIn({ text, bound, claimedTarget, ruling }: HeldCall): Choices {
  const { editable, standing } = ruling.review
  const args = argumentsOf({ arguments: text })
  const shown = mask(args, ruling.masks).value
  const describe = (at: Path | 'target'): { name: string; json: string } => ({
    name: at === 'target' ? at : formatPath(at),
    json: normalize(sameValues(shown, claimedTarget, [at])?.[0] ?? MASKED),
  })
  return {
    editable: editable.map((path) => editableAt(args, shown, path)).filter((each) => 'path' in each),
    same: standing && sameValues(args, bound.target, standing.same) ? standing.same.map(describe) : null,
  }
}
