// A strict reading of the client's messages, because they decide what runs. The result is plain data that
// can cross threads, so ids and tokens, which may be long numbers, are kept as JSON text.
import { Refusal } from '../errors.js'
import { isJsonObject, isNumber, type JsonObject, normalize, parseJson } from '../json.js'
import { findAll, outline, sourceAt } from '../outline.js'

/** From revision 2026-07-28 on, every request names its revision under this key of `_meta`. */
const REVISION_KEY = 'io.modelcontextprotocol/protocolVersion'
const TASK_METHODS = ['tasks/get', 'tasks/result', 'tasks/update', 'tasks/cancel', 'tasks/list']

export interface ToolCall {
  kind: 'call'
  method: 'tools/call'
  id: string
  /** The whole message, as it was sent. */
  text: string
  name: string
  /** The JSON text of an object, so that long numbers stay exact. The gate checks what it holds. */
  arguments: string
  /** Whether `arguments` was sent as `""`, which streaming models do and servers refuse. */
  hasBlankArguments: boolean
  progressToken: string | undefined
  /** Whether the call answers an `input_required`, rather than starting afresh. */
  isContinuation: boolean
  requestState: string | undefined
  /** What the client can parse: a plain result, a result with a `resultType`, or only a task. */
  expects: 'result' | 'typed result' | 'task'
}

export interface TaskRequest {
  kind: 'task'
  id: string
  text: string
  method: string
  /** Undefined for `tasks/list`. */
  taskId: string | undefined
}

/** For a cancellation, `id` is that of the request to cancel. The `method` of an answer is empty. */
export type ClientMessage =
  ToolCall | TaskRequest | { kind: 'cancel' | 'other'; id: string; method: string; text: string }

/** Throws a `Refusal` for anything that a server might read as a call which the gate did not see. */
export function readClientMessage(text: string): ClientMessage {
  // The gate parses a new call's arguments, so they are left out here. Any other message is parsed whole.
  const [args, repeated] = findAll(outline(text, 2, 'the message'), ['params', 'arguments'])
  if (args && !repeated && text[args.start] === '{') {
    const message = readMessage(text, `${text.slice(0, args.start)}{}${text.slice(args.end)}`)
    if (message.kind === 'call' && !message.isContinuation)
      return { ...message, arguments: sourceAt(text, args) }
  }
  return readMessage(text, text)
}

function readMessage(text: string, parsed: string): ClientMessage {
  const message = parseJson(parsed, 'the message', 2)
  if (!isJsonObject(message)) refuse('a message must be one JSON object; batches are not relayed')
  refuseLookalikes(message, ['id', 'method', 'params'])
  const { method = '' } = message
  const id = normalize(message.id ?? null)
  if (typeof method !== 'string') refuse('method must be a string')
  const params = isJsonObject(message.params) ? message.params : {}
  if (method === 'notifications/cancelled') {
    return { kind: 'cancel', id: normalize(params.requestId ?? null), method, text }
  }
  if (method !== 'tools/call' && !TASK_METHODS.includes(method)) return { kind: 'other', id, method, text }

  if (typeof message.id !== 'string' && !isNumber(message.id)) refuse(`${method} needs an id`)
  if (method === 'tools/call') return { kind: 'call', id, method, text, ...readCall(params) }
  if (method === 'tasks/list') return { kind: 'task', id, text, method, taskId: undefined }
  refuseLookalikes(params, ['taskId'])
  if (typeof params.taskId !== 'string') refuse(`${method} needs a taskId`)
  return { kind: 'task', id, text, method, taskId: params.taskId }
}

function readCall(params: JsonObject): Omit<ToolCall, 'kind' | 'id' | 'method' | 'text'> {
  refuseLookalikes(params, ['name', 'arguments', 'requestState', 'inputResponses'])
  const { name, _meta: meta = {}, requestState, inputResponses } = params
  const hasBlankArguments = params.arguments === ''
  const args = hasBlankArguments ? {} : (params.arguments ?? {})
  if (typeof name !== 'string') refuse('tools/call needs a name')
  if (!isJsonObject(args) || !isJsonObject(meta)) refuse('arguments and _meta must be objects')
  return {
    name,
    arguments: normalize(args),
    hasBlankArguments,
    progressToken: meta.progressToken === undefined ? undefined : normalize(meta.progressToken),
    isContinuation: (requestState ?? inputResponses ?? null) !== null,
    requestState: typeof requestState === 'string' ? requestState : undefined,
    expects: REVISION_KEY in meta ? 'typed result' : isJsonObject(params.task) ? 'task' : 'result',
  }
}

function refuse(cause: string): never {
  throw new Refusal('invalid_request', cause)
}

/** Go's JSON decoder ignores case, so to such a server `Method` is `method`. */
function refuseLookalikes(object: JsonObject, names: string[]): void {
  for (const key of Object.keys(object)) {
    const folded = key.toUpperCase().toLowerCase()
    const name = names.find((each) => each.toLowerCase() === folded)
    if (name && name !== key) refuse(`"${key}" must be written "${name}"`)
  }
}
