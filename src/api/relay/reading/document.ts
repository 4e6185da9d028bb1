// JSON that is passed on as it came: a value is read, quoted or replaced where it stands, and the rest keeps its bytes.

import { Refusal } from '../../../protocol/errors.js'
import {
  applyEdits,
  decode,
  type Edit,
  findAll,
  type JsonPath,
  MAX_LEVELS,
  type Outline,
  outline,
  repeatsKey,
  sourceAt,
} from '../../../protocol/outline.js'

interface Document {
  text: string
  /** Its number among the parts of a reply. */
  part: number
  tree?: Outline
  /** Whether the text is just what `JSON.stringify` writes for its value. */
  isCompact?: boolean
}

/** A value, and where it stands. */
export interface Place {
  value: unknown
  path: JsonPath
  document: Document
}

/** `cause` is a clause, such as "a call has no id". It must not quote the text. */
export function unreadable(cause: string): never {
  throw new Refusal('invalid_request', cause)
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

/** Throws unless the text is a JSON object that every reader takes the same way. */
export function outlineDocument(text: string, what: string): Outline {
  const tree = outline(text, undefined, what)
  if (text[tree.start] !== '{') unreadable(`${what} is not a JSON object`)
  if (repeatsKey(tree)) unreadable(`${what} has a duplicate key, which readers would take differently`)
  return tree
}

/** Unlike `parseJson`, this takes half a surrogate pair, which a fragment of a stream may end in. */
export function readDocument(text: string, what: string, part = 0): Place {
  const value = decode(text, what)
  // Most events are short and compact, which shows sooner than an outline does that they repeat no key.
  const isCompact = text.length <= 2 * MAX_LEVELS && isObject(value) && JSON.stringify(value) === text
  if (!isCompact) outlineDocument(text, what)
  return { value, path: [], document: { text, part, isCompact } }
}

/** A member of an object. Its value is undefined if it is missing or null. */
export function at(place: Place, ...keys: string[]): Place {
  const value = keys.reduce((parent, key) => (isObject(parent) ? parent[key] : undefined), place.value)
  return { value: value ?? undefined, path: [...place.path, ...keys], document: place.document }
}

export const has = (place: Place, ...keys: string[]): boolean => at(place, ...keys).value !== undefined

export function listAt(place: Place, ...keys: string[]): Place[] {
  const { value = [], path, document } = at(place, ...keys)
  if (!Array.isArray(value)) unreadable(`"${keys.at(-1)}" is not a list`)
  return value.map((item, index) => ({ value: item, path: [...path, index], document }))
}

/** Empty if it is missing. */
export function textAt(place: Place, ...keys: string[]): string {
  const { value = '', path } = at(place, ...keys)
  return typeof value === 'string' ? value : unreadable(`"${path.at(-1)}" is not a string`)
}

export function indexAt(place: Place, key: string): number {
  const { value } = at(place, key)
  return Number.isInteger(value) && Number(value) >= 0 ? Number(value) : unreadable(`"${key}" is missing`)
}

/** The value as it was written, so that a long number keeps its digits. */
export function sourceOf({ document, path }: Place): string {
  document.tree ??= outline(document.text)
  const [found] = findAll(document.tree, path)
  return found ? sourceAt(document.text, found) : unreadable(`"${path.at(-1)}" is missing`)
}

/** The value as it was written, with edits whose paths begin at it. */
export function edited(place: Place, edits: Edit[]): string {
  const text = place.path.length ? sourceOf(place) : place.document.text
  return edits.length ? applyEdits({ text, edits }) : text
}
