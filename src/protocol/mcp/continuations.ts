// A tool that answers `input_required` has not finished: the client sends the call again with the input.
// One permit covers that exchange. Holdpoint swaps the server's `requestState` for a single-use one of its
// own, so that a client can neither repeat a round nor pass off a new call as one.
import { newSecret, sha256 } from '../ids.js'
import { normalize, parseJson } from '../json.js'
import type { ToolCall } from './messages.js'
import type { McpServices, Permit } from './services.js'

const CONTINUE_WITHIN_MS = 60 * 60 * 1000

interface Continuation {
  permit: Permit
  /** The server's own `requestState`, if it gave one. */
  serverState: unknown
}

export const normalizeArguments = (text: string): string => normalize(parseJson(text))

/** The call is part of the key, so a different call finds nothing and uses nothing up. */
async function memoryKey(
  services: McpServices,
  call: ToolCall,
  requestState: string | undefined,
): Promise<string> {
  const argsHash = sha256(await services.normalize(call.arguments))
  return `continuation:${sha256(JSON.stringify([requestState, call.name, argsHash]))}`
}

/** Resolves with the `requestState` that the client gets. */
export async function offerContinuation(
  services: McpServices,
  call: ToolCall,
  continuation: Continuation,
): Promise<string> {
  const requestState = newSecret()
  const key = await memoryKey(services, call, requestState)
  await services.memory.put(key, JSON.stringify(continuation), CONTINUE_WITHIN_MS)
  return requestState
}

/** Uses up the call's `requestState`, if it is good. */
export async function takeContinuation(
  services: McpServices,
  call: ToolCall,
): Promise<Continuation | undefined> {
  const stored = await services.memory.take(await memoryKey(services, call, call.requestState))
  return stored === undefined ? undefined : JSON.parse(stored)
}
