// From an agent's request to what the relay needs of it. The prompt is hashed where it stands, and never decoded.
import { sha256 } from '../../../protocol/ids.js'
import { decode, findAll, type Outline, sourceAt } from '../../../protocol/outline.js'
import { decodeText } from '../../../protocol/text.js'
import type { FormatName } from '../formats/format.js'
import { FORMATS } from '../formats/formats.js'
import { at, isObject, outlineDocument, type Place, textAt, unreadable } from './document.js'

const PROMPT_KEYS: unknown[] = ['messages', 'system', 'instructions', 'input']
/** An item of a Responses `input` can declare tools, or approve a hosted one's call. */
const ITEM_KEYS: unknown[] = ['type', 'tools']

/** Anthropic's SDKs send no request for more tokens unstreamed, so a client that stops streaming lowers its limits. */
const MAX_UNSTREAMED_TOKENS = 21_333

/** How an agent wants its reply. Only a Chat Completion is streamed without its usage. */
export type Shape = 'whole' | 'stream' | 'stream without usage'

interface ByteEdit {
  start: number
  end: number
  json: string
}

export interface ModelRequest {
  model: string
  shape: Shape
  /** Equal for the same JSON, however it is spaced or ordered, and whatever its shape. */
  hash: string
  /** The edit of the body's bytes that asks for usage, if the relay must and the agent did not. */
  usageEdit?: ByteEdit
  /** The `previous_response_id`, and the bytes that hold it. */
  previous?: Omit<ByteEdit, 'json'> & { id: string }
}

/** Throws `invalid_request` if the request may not go to the provider. */
export function readRequest({ format, body }: { format: FormatName; body: Uint8Array }): ModelRequest {
  const text = decodeText(body, 'the body')
  const tree = outlineDocument(text, 'the body')
  const request = { value: withoutPrompt(text, tree, format), path: [], document: { text, part: 0, tree } }
  const fault = FORMATS[format].faultOf(request)
  if (fault) unreadable(fault)
  const ignored = shapeKeysOf(format, request)
  const members = tree.members?.filter(({ key }) => !ignored.includes(key))
  const read: ModelRequest = {
    model: textAt(request, 'model'),
    shape: at(request, 'stream').value === true ? 'stream' : 'whole',
    hash: sha256(normalized(text, { ...tree, members })),
  }
  const byteAt = (index: number): number => body.length - Buffer.byteLength(text.slice(index))
  const [place] = format === 'responses' ? findAll(tree, ['previous_response_id']) : []
  const id = place && textAt(request, 'previous_response_id')
  if (place && id) read.previous = { id, start: byteAt(place.start), end: byteAt(place.end) }
  const { value: options } = at(request, 'stream_options')
  const given = isObject(options) ? options : {}
  if (format !== 'chat' || read.shape === 'whole' || given.include_usage === true) return read
  const json = JSON.stringify({ ...given, include_usage: true })
  const [old] = findAll(tree, ['stream_options'])
  const { start, end } = old ?? { start: tree.end - 1, end: tree.end - 1 }
  return {
    ...read,
    shape: 'stream without usage',
    usageEdit: { start: byteAt(start), end: byteAt(end), json: old ? json : `,"stream_options":${json}` },
  }
}

/** The members in which a request may differ from its retry in another shape. */
function shapeKeysOf(format: FormatName, request: Place): unknown[] {
  const isHigh = (...keys: string[]): boolean =>
    format === 'messages' && Number(at(request, ...keys).value) >= MAX_UNSTREAMED_TOKENS - 1
  return [
    ...['stream', 'stream_options'],
    ...(isHigh('max_tokens') ? ['max_tokens'] : []),
    ...(isHigh('thinking', 'budget_tokens') ? ['thinking'] : []),
  ]
}

/** The pieces of the body to send. A prompt is large, so it is not copied. */
export function piecesToSend(body: Uint8Array, edit: ByteEdit | undefined): Uint8Array[] {
  return edit ? [body.subarray(0, edit.start), Buffer.from(edit.json), body.subarray(edit.end)] : [body]
}

function withoutPrompt(text: string, tree: Outline, format: FormatName): object {
  const decoded = ({ members = [] }: Outline, isWanted: (key: unknown) => boolean): object =>
    Object.fromEntries(
      members
        .filter(({ key }) => isWanted(key))
        .map((member) => [member.key, decode(sourceAt(text, member), 'the body')]),
    )
  const items = format === 'responses' ? tree.members?.find(({ key }) => key === 'input')?.members : undefined
  const input = items?.map((item) => decoded(item, (key) => ITEM_KEYS.includes(key)))
  return { ...decoded(tree, (key) => !PROMPT_KEYS.includes(key)), input }
}

/** RFC 8785 text. A string is in that form already, unless it has one of the two escapes that are optional. */
function normalized(text: string, value: Outline): string {
  const { members, start } = value
  if (!members) {
    const source = sourceAt(text, value)
    return text[start] === '"' && !/\\[u/]/.test(source) ? source : JSON.stringify(decode(source, 'the body'))
  }
  const isList = text[start] === '['
  let joined = ''
  for (const member of isList ? members : members.toSorted((a, b) => (a.key < b.key ? -1 : 1)))
    joined += `${joined && ','}${isList ? '' : `${JSON.stringify(member.key)}:`}${normalized(text, member)}`
  return isList ? `[${joined}]` : `{${joined}}`
}
