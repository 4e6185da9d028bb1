// A tool that answers `input_required` has not finished: the client sends the call again with the input.
// One permit covers that exchange. Holdpoint swaps the server's `requestState` for a single-use one of its
// own, so that a client can neither repeat a round nor pass off a new call as one.
import { newSecret, sha256 } from '../ids.js'
import type { ToolCall } from './messages.js'
import type { Memory, Permit } from './services.js'

const CONTINUE_WITHIN_MS = 60 * 60 * 1000

interface Continuation {
  permit: Permit
  /** The server's own `requestState`, if it gave one. */
  serverState: unknown
}

/** The call is part of the key, so a different call finds nothing and uses nothing up. */
function memoryKey({ name, arguments: args }: ToolCall, requestState: string | undefined): string {
  return `continuation:${sha256(JSON.stringify([requestState, name, sha256(args)]))}`
}

/** Resolves with the `requestState` that the client gets. */
export async function offerContinuation(
  memory: Memory,
  call: ToolCall,
  continuation: Continuation,
): Promise<string> {
  const requestState = newSecret()
  await memory.put(memoryKey(call, requestState), JSON.stringify(continuation), CONTINUE_WITHIN_MS)
  return requestState
}

/** Uses up the call's `requestState`, if it is good. */
export async function takeContinuation(memory: Memory, call: ToolCall): Promise<Continuation | undefined> {
  const stored = await memory.take(memoryKey(call, call.requestState))
  return stored === undefined ? undefined : JSON.parse(stored)
}
