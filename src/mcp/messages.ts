// Reading MCP messages: the client's strictly, because they decide what runs, and the server's leniently.
import { Refusal } from '../protocol/errors.js'
import { isJsonObject, isNumber, type Json, type JsonObject, normalize, parseJson } from '../protocol/json.js'

/** From revision 2026-07-28 on, every request names its revision under this key of `_meta`. */
const REVISION_KEY = 'io.modelcontextprotocol/protocolVersion'
const TASK_METHODS = ['tasks/get', 'tasks/result', 'tasks/update', 'tasks/cancel']

export interface ToolCall {
  kind: 'call'
  id: Json
  /** The whole message, as it was sent. */
  text: string
  name: string
  /** Normalized text, so that long numbers stay exact. */
  arguments: string
  /** Whether `arguments` was sent as `""`, which streaming models do and servers refuse. */
  hasBlankArguments: boolean
  progressToken: Json | undefined
  /** Whether the call answers an `input_required`, rather than starting afresh. */
  isContinuation: boolean
  requestState: Json | undefined
  /** What the client can parse: a plain result, a result with a `resultType`, or only a task. */
  expects: 'result' | 'typed result' | 'task'
}

export interface TaskRequest {
  kind: 'task'
  id: Json
  text: string
  method: string
  taskId: string
}

type ClientMessage = ToolCall | TaskRequest | { kind: 'cancel'; id: Json } | { kind: 'other' }

/** Throws a `Refusal` for anything that a server might read as a call which the gate did not see. */
export function readClientMessage(text: string): ClientMessage {
  const message = parseJson(text, 'the message', 2)
  if (!isJsonObject(message)) refuse('a message must be one JSON object; batches are not relayed')
  refuseLookalikes(message, ['id', 'method', 'params'])
  const { id, method = '' } = message
  if (typeof method !== 'string') refuse('method must be a string')
  const params = isJsonObject(message.params) ? message.params : {}
  if (method === 'notifications/cancelled') return { kind: 'cancel', id: params.requestId ?? null }
  if (method !== 'tools/call' && !TASK_METHODS.includes(method)) return { kind: 'other' }

  if (typeof id !== 'string' && !isNumber(id)) refuse(`${method} needs an id`)
  if (method === 'tools/call') return { kind: 'call', id, text, ...readCall(params) }
  refuseLookalikes(params, ['taskId'])
  if (typeof params.taskId !== 'string') refuse(`${method} needs a taskId`)
  return { kind: 'task', id, text, method, taskId: params.taskId }
}

function readCall(params: JsonObject): Omit<ToolCall, 'kind' | 'id' | 'text'> {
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
    progressToken: meta.progressToken,
    isContinuation: (requestState ?? inputResponses ?? null) !== null,
    requestState,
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

/** The fields of a tool's result, and of a task's state, that say how a call went. */
export interface ServerResult {
  resultType?: unknown
  isError?: unknown
  requestState?: unknown
  task?: { taskId?: unknown }
  taskId?: unknown
  status?: unknown
  /** From revision 2026-07-28 on, a completed task carries the tool's result. */
  result?: ServerResult
}

export interface SkimmedMessage {
  id?: Json
  method?: unknown
  params?: ServerResult
  error?: { code?: unknown }
  result?: ServerResult
}

/** A lenient reading, for matching answers to requests. It never decides whether a call runs. */
export function skim(text: string): SkimmedMessage {
  try {
    return JSON.parse(text) ?? {}
  } catch {
    return {}
  }
}

/** Gives the same key for a request's id and its answer's, whichever way each was parsed. */
export function keyOf(id: Json): string {
  return normalize(isNumber(id) ? Number(String(id)) : id)
}
