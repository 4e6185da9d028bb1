// MCP's stdio framing, and the little that the proxy needs to know about a message.
import type { Readable } from 'node:stream'
import { applyEdits, modify } from 'jsonc-parser'
import { Refusal } from '../../protocol/errors.js'
import {
  isJsonObject,
  isNumber,
  type Json,
  type JsonObject,
  normalize,
  parseJson,
} from '../../protocol/json.js'

const INVALID_REQUEST = -32600
const IDEMPOTENCY_KEY = 'holdpoint/idempotency-key'

export interface ToolCall {
  kind: 'call'
  id: Json
  name: string
  /** Normalized text, so that long numbers stay exact. */
  arguments: string
  progressToken: Json | undefined
}

type ClientMessage = ToolCall | { kind: 'cancel'; id: Json } | { kind: 'other' }

/** Splits at line feeds only. Node's readline also splits at U+2028, which JSON allows in a string. */
export async function* linesOf(stream: Readable): AsyncGenerator<string> {
  let unfinished = ''
  for await (const chunk of stream.setEncoding('utf8') as AsyncIterable<string>) {
    const lines = chunk.split('\n')
    lines[0] = unfinished + lines[0]
    unfinished = lines.pop() ?? ''
    yield* lines.filter((line) => line.trim())
  }
}

/** Throws a `Refusal` for anything that a server might read as a call which the proxy did not see. */
export function readClientMessage(line: string): ClientMessage {
  const message = parseJson(line, 'the message', 2)
  if (!isJsonObject(message)) refuse('a message must be one JSON object; batches are not relayed')
  // JSON allows it as white space, but some servers end a line there, and would read the rest as a message.
  if (line.trimEnd().includes('\r')) refuse('a message must not have a carriage return inside it')
  refuseLookalikes(message, ['id', 'method', 'params'])
  const { id, method } = message
  if (method !== undefined && typeof method !== 'string') refuse('method must be a string')
  const params = isJsonObject(message.params) ? message.params : {}
  if (method === 'notifications/cancelled') return { kind: 'cancel', id: params.requestId ?? null }
  if (method !== 'tools/call') return { kind: 'other' }

  refuseLookalikes(params, ['name', 'arguments'])
  const { name, _meta: meta = {} } = params
  const args = params.arguments ?? {}
  if (typeof id !== 'string' && !isNumber(id)) refuse('tools/call needs an id')
  if (typeof name !== 'string') refuse('tools/call needs a name')
  if (!isJsonObject(args) || !isJsonObject(meta)) refuse('arguments and _meta must be objects')
  return { kind: 'call', id, name, arguments: normalize(args), progressToken: meta.progressToken }
}

function refuse(cause: string): never {
  throw new Refusal('invalid_request', cause)
}

/** Go's JSON decoder ignores case, so to such a server `Method` is `method`. */
function refuseLookalikes(object: JsonObject, names: string[]): void {
  for (const key of Object.keys(object)) {
    const folded = key.toUpperCase().toLowerCase()
    if (key !== folded && names.includes(folded)) refuse(`"${key}" must be written "${folded}"`)
  }
}

/** A lenient reading, for matching answers to requests. It never decides what is forwarded. */
export function skim(line: string): {
  id?: Json
  method?: unknown
  error?: unknown
  result?: { isError?: unknown; task?: unknown }
} {
  try {
    return JSON.parse(line) ?? {}
  } catch {
    return {}
  }
}

/** Equal for a request and its answer, whichever way each was parsed. */
export function keyOf(id: Json): string {
  return normalize(isNumber(id) ? Number(String(id)) : id)
}

/** Edits the text in place, so that the arguments reach the server byte for byte. */
export function withIdempotencyKey(line: string, key: string): string {
  return applyEdits(line, modify(line, ['params', '_meta', IDEMPOTENCY_KEY], key, {}))
}

/** With `structuredContent` or without `isError`, a client would check it against the tool's output schema. */
export function toolError(id: Json, text: string): string {
  return normalize({ jsonrpc: '2.0', id, result: { content: [{ type: 'text', text }], isError: true } })
}

export function invalidRequest(id: Json, message: string): string {
  return normalize({ jsonrpc: '2.0', id, error: { code: INVALID_REQUEST, message } })
}

/** Progress must rise. These steps are tiny, to leave room for the server's own once the call runs. */
export function progress(progressToken: Json, count: number, message: string): string {
  const params = { progressToken, progress: count / 1e6, message }
  return normalize({ jsonrpc: '2.0', method: 'notifications/progress', params })
}
