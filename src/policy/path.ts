import { z } from 'zod'
import { isJsonObject, type Json } from '../protocol/json.js'

/** A place in the arguments: object keys and list indexes, outermost first. */
export const pathSteps = z.array(z.union([z.string(), z.int()]))
export type Path = z.infer<typeof pathSteps>

const STEP = /\.([\p{L}\p{N}_-]+)|\[(0|[1-9]\d{0,8})\]|\[("(?:[^"\\]|\\.)*")\]/guy
const BARE_KEY = /^[\p{L}\p{N}_-]+$/u

/** Reads `$`, `$.a.b`, `$.a[0]` and `$["a.b"]`. Throws on anything else. */
export function parsePath(text: string): Path {
  const steps = [...text.slice(1).matchAll(STEP)]
  if (`$${steps.map(([step]) => step).join('')}` !== text) {
    throw new SyntaxError('is not a path; write $, $.a.b, $.a[0] or $["a.b"] (no wildcards or filters)')
  }
  return steps.map(([, key, index, quoted]) => key ?? (quoted ? String(JSON.parse(quoted)) : Number(index)))
}

export function formatPath(path: Path): string {
  const format = (step: string | number): string =>
    typeof step === 'string' && BARE_KEY.test(step) ? `.${step}` : `[${JSON.stringify(step)}]`
  return `$${path.map(format).join('')}`
}

export const MISSING = Symbol('missing')
/** The path leads through a value of the wrong type, such as a list where it names a key. */
export const MISSHAPEN = Symbol('misshapen')

export function valueAt(root: Json, path: Path): Json | typeof MISSING | typeof MISSHAPEN {
  let value = root
  for (const step of path) {
    let next: Json | undefined
    if (typeof step === 'number' && Array.isArray(value)) next = value[step]
    else if (typeof step === 'string' && isJsonObject(value)) next = value[step]
    else return MISSHAPEN
    if (next === undefined) return MISSING
    value = next
  }
  return value
}

export function startsWith(path: Path, prefix: Path): boolean {
  return prefix.every((step, index) => path[index] === step)
}
