// JSON that is passed on as it came: a value is read, quoted or replaced where it stands, and the rest keeps its bytes.
import { findNodeAtLocation, type JSONPath, type Node, parseTree, visit } from 'jsonc-parser'
import { Refusal } from '../../../protocol/errors.js'

interface Document {
  text: string
  /** Its number among the parts of a reply. */
  part: number
  tree?: Node
}

/** A value, and where it stands. */
export interface Place {
  value: unknown
  path: JSONPath
  document: Document
}

/** `cause` is a clause, such as "a call has no id". It must not quote the text. */
export function unreadable(cause: string): never {
  throw new Refusal('invalid_request', cause)
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

/** Room for any real request or reply, and far from the depth at which a recursive reader runs out of stack. */
const MAX_DOCUMENT_DEPTH = 256

function isDeeperThan(levels: number, value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false
  return levels === 0 || Object.values(value).some((child) => isDeeperThan(levels - 1, child))
}

/** Unlike `parseJson`, this takes half a surrogate pair, which a fragment of a stream may end in. */
export function readDocument(text: string, what: string, part = 0): Place {
  let value: unknown
  try {
    value = JSON.parse(text)
  } catch {
    unreadable(`${what} is not valid JSON`)
  }
  if (!isObject(value)) unreadable(`${what} is not a JSON object`)
  if (isDeeperThan(MAX_DOCUMENT_DEPTH, value)) {
    unreadable(`${what} is nested too deeply: the limit is ${MAX_DOCUMENT_DEPTH} levels`)
  }
  if (JSON.stringify(value) !== text && repeatsKey(text)) {
    unreadable(`${what} has a duplicate key, which readers would take differently`)
  }
  return { value, path: [], document: { text, part } }
}

function repeatsKey(text: string): boolean {
  const open: Set<string>[] = []
  let isRepeated = false
  visit(text, {
    onObjectBegin: () => void open.push(new Set()),
    onObjectEnd: () => void open.pop(),
    onObjectProperty(key) {
      if (open.at(-1)?.has(key)) isRepeated = true
      open.at(-1)?.add(key)
    },
  })
  return isRepeated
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

function spanOf(document: Document, path: JSONPath): [start: number, end: number] {
  document.tree ??= parseTree(document.text)
  const node = document.tree && findNodeAtLocation(document.tree, path)
  return node ? [node.offset, node.offset + node.length] : unreadable(`"${path.at(-1)}" is missing`)
}

/** The value as it was written, so that a long number keeps its digits. */
export function sourceOf({ document, path }: Place): string {
  return document.text.slice(...spanOf(document, path))
}

export function replaceValues(text: string, changes: { path: JSONPath; json: string }[]): string {
  const document = { text, part: 0 }
  return changes
    .map(({ path, json }) => ({ span: spanOf(document, path), json }))
    .sort((a, b) => b.span[0] - a.span[0])
    .reduce((edited, { span: [start, end], json }) => edited.slice(0, start) + json + edited.slice(end), text)
}
