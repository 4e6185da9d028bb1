// A private copy of a call's arguments, so that what is shown, hashed and run is one value.
import { MAX_DEPTH } from '../protocol/json.js'
import { shorten } from '../protocol/text.js'
import { HoldpointError } from './error.js'

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false
  // Each realm has its own Object.prototype, so a comparison with ours would miss some.
  const prototype = Object.getPrototypeOf(value)
  return prototype === null || Object.getPrototypeOf(prototype) === null
}

/** Copies `args`, reading each value once. Throws `invalid_call` for anything that JSON would change. */
export function snapshot<Args>(args: Args): Args {
  if (!isPlainObject(args)) refuse('arguments', 'must be a plain object')
  return copy(args, 'arguments', 1) as Args
}

function refuse(path: string, cause: string): never {
  throw new HoldpointError('invalid_call', `${shorten(path, 200)} ${cause}`)
}

function copy(value: unknown, path: string, depth: number): unknown {
  if (value === null || typeof value === 'boolean') return value
  if (typeof value === 'string') return value.isWellFormed() ? value : refuse(path, 'has a lone surrogate')
  if (typeof value === 'number') return checkNumber(value, path)
  if (value === undefined) refuse(path, 'is undefined, which JSON cannot hold; leave it out, or use null')
  if (typeof value !== 'object') refuse(path, `is a ${typeof value}, which JSON cannot hold`)
  if (depth > MAX_DEPTH) refuse(path, `is circular, or nested past ${MAX_DEPTH} levels`)

  if (Array.isArray(value)) {
    const items = Array.from(value, (item, index) => copy(item, `${path}[${index}]`, depth + 1))
    return Object.keys(value).length === items.length ? items : refuse(path, 'is an array with named members')
  }
  if (!isPlainObject(value)) {
    refuse(path, `is an instance of ${value.constructor?.name}, which JSON would change; convert it first`)
  }
  const members = { ...value }
  if (Object.getOwnPropertySymbols(members).length) refuse(path, 'has a symbol as a key')
  return Object.fromEntries(
    Object.entries(members).map(([key, member]) => [key, copy(member, `${path}.${key}`, depth + 1)]),
  )
}

function checkNumber(value: number, path: string): number {
  if (Object.is(value, -0)) refuse(path, 'is -0, which JSON would turn into 0')
  if (!Number.isFinite(value)) refuse(path, `is ${value}, which JSON would turn into null`)
  if (Math.abs(value) > Number.MAX_SAFE_INTEGER) {
    refuse(path, 'is too large to be exact, and may have been rounded already; pass it as a string')
  }
  return value
}
