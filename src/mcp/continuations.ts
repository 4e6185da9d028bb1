// A tool that answers `input_required` has not finished: the client sends the call again with the input.
// One permit covers that exchange. Holdpoint swaps the server's `requestState` for a single-use one of its
// own, so that a client can neither repeat a round nor pass off a new call as one.
import { newSecret, sha256 } from '../protocol/ids.js'
import { normalize } from '../protocol/json.js'
import { withField } from './edits.js'
import type { ToolCall } from './messages.js'
import type { Memory, Permit } from './services.js'

const CONTINUE_WITHIN_MS = 60 * 60 * 1000

interface Continuation {
  permit: Permit
  /** The server's own `requestState`, if it gave one. */
  serverState: unknown
}

/** The call is part of the key, so a different call finds nothing and uses nothing up. */
function memoryKey({ name, arguments: args, requestState = null }: ToolCall): string {
  return `continuation:${sha256(normalize([requestState, name, args]))}`
}

/** Resolves with the server's `input_required` answer as the client should get it. */
export async function offerContinuation(
  memory: Memory,
  call: ToolCall,
  answer: string,
  continuation: Continuation,
): Promise<string> {
  const requestState = newSecret()
  await memory.put(memoryKey({ ...call, requestState }), JSON.stringify(continuation), CONTINUE_WITHIN_MS)
  return withField(answer, ['result', 'requestState'], requestState)
}

/** Uses up the call's `requestState`. Resolves with its permit and the text for the server, if it is good. */
export async function takeContinuation(
  memory: Memory,
  call: ToolCall,
): Promise<{ permit: Permit; text: string } | undefined> {
  const stored = await memory.take(memoryKey(call))
  if (stored === undefined) return undefined
  const { permit, serverState }: Continuation = JSON.parse(stored)
  return { permit, text: withField(call.text, ['params', 'requestState'], serverState) }
}
