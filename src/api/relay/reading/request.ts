// From an agent's request to what the relay needs of it. Nothing of the prompt is kept but a hash.
import { applyEdits, modify } from 'jsonc-parser'
import { sha256 } from '../../../protocol/ids.js'
import { type Json, normalize } from '../../../protocol/json.js'
import { decodeText } from '../../../protocol/text.js'
import type { FormatName } from '../formats/format.js'
import { FORMATS } from '../formats/formats.js'
import { at, isObject, readDocument, textAt, unreadable } from './document.js'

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
  const request = readDocument(text, 'the body')
  const read = { model: textAt(request, 'model'), hash: sha256(normalize(request.value as Json)) }
  const fault = FORMATS[format].faultOf(request)
  if (fault) unreadable(fault)
  const { value: options } = at(request, 'stream_options')
  const given = isObject(options) ? options : {}
  if (format !== 'chat' || at(request, 'stream').value !== true || given.include_usage === true) return read
  const edits = modify(text, ['stream_options'], { ...given, include_usage: true }, {})
  return { ...read, withUsage: new TextEncoder().encode(applyEdits(text, edits)) }
}
