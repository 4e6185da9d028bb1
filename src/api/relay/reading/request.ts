// From an agent's request to what the relay needs of it. The prompt is hashed where it stands, and never decoded.
import { sha256 } from '../../../protocol/ids.js'
import { applyEdits, decode, type Outline, sourceAt } from '../../../protocol/outline.js'
import { decodeText } from '../../../protocol/text.js'
import type { FormatName } from '../formats/format.js'
import { FORMATS } from '../formats/formats.js'
import { at, isObject, outlineDocument, textAt, unreadable } from './document.js'

const PROMPT_KEYS: unknown[] = ['messages', 'system', 'instructions', 'input']
/** An item of a Responses `input` can declare tools, or approve a hosted one's call. */
const ITEM_KEYS: unknown[] = ['type', 'tools']

export interface ModelRequest {
  model: string
  /** Equal for the same JSON, however it is spaced or ordered. */
  hash: string
  /** The body to send in its place, if the relay must ask for usage that the agent did not. */
  withUsage?: Uint8Array
}

/** Throws `invalid_request` if the request may not go to the provider. */
export function readRequest({ format, body }: { format: FormatName; body: Uint8Array }): ModelRequest {
  const text = decodeText(body, 'the body')
  const tree = outlineDocument(text, 'the body')
  const request = { value: withoutPrompt(text, tree, format), path: [], document: { text, part: 0, tree } }
  const fault = FORMATS[format].faultOf(request)
  if (fault) unreadable(fault)
  const read = { model: textAt(request, 'model'), hash: sha256(normalized(text, tree)) }
  const { value: options } = at(request, 'stream_options')
  const given = isObject(options) ? options : {}
  if (format !== 'chat' || at(request, 'stream').value !== true || given.include_usage === true) return read
  const json = JSON.stringify({ ...given, include_usage: true })
  return { ...read, withUsage: Buffer.from(applyEdits({ text, edits: [[['stream_options'], json]] })) }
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
