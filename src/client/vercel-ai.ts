// `holdpoint/vercel-ai`
import { types } from 'node:util'
import type { ModelMessage, Tool, ToolExecutionOptions, ToolSet } from 'ai'
import { HoldpointError } from './error.js'
import { type AdapterOptions, createToolGate } from './tool-gate.js'

export type { AdapterOptions }

/** The same tools, behind the gate. Each one's key is its name in the policy. */
export function guardTools<Tools extends ToolSet>(tools: Tools, options: AdapterOptions = {}): Tools {
  const guarded = Object.entries(tools).map(([name, tool]) => [name, guardTool(name, tool as Tool, options)])
  return Object.fromEntries(guarded)
}

function guardTool(name: string, tool: Tool, options: AdapterOptions): Tool {
  const { execute, needsApproval } = tool
  if (!execute) {
    throw new TypeError(
      `tool "${name}" has no execute, so it runs out of the gate's reach; pass it separately`,
    )
  }
  const gate = createToolGate(name, options)

  const run = async (input: unknown, context: ToolExecutionOptions): Promise<unknown> => {
    const call = { input, callId: context.toolCallId, signal: context.abortSignal }
    const result = await gate.run(call, (snapshot) => execute.call(tool, snapshot, context))
    if ('value' in result) return result.value
    // The SDK gives the model a thrown error's message, and keeps it away from `toModelOutput`.
    throw new HoldpointError(result.error.code, result.refusal, result.error)
  }
  // The SDK looks at what `execute` returns, at once, to tell a stream of results from a single one.
  async function* stream(input: unknown, context: ToolExecutionOptions): AsyncGenerator {
    yield* (await run(input, context)) as AsyncGenerator
  }
  const single = async (input: unknown, context: ToolExecutionOptions): Promise<unknown> =>
    lastOf(await run(input, context))

  const pauseIfHeld: Tool['needsApproval'] = async (input, context) =>
    // On resuming, the SDK asks again, and drops the call unless the answer is still yes.
    wasPaused(context.toolCallId, context.messages) ||
    (typeof needsApproval === 'function' ? await needsApproval(input, context) : needsApproval) ||
    (await gate.hold({ input, callId: context.toolCallId })) !== undefined

  return {
    ...tool,
    execute: types.isGeneratorFunction(execute) ? stream : single,
    needsApproval: options.pause ? pauseIfHeld : needsApproval,
  }
}

function wasPaused(toolCallId: string, messages: ModelMessage[]): boolean {
  // Only the newest turn counts: some providers number their calls afresh in each one.
  const latest = messages.findLast(({ role }) => role === 'assistant')?.content
  return (
    Array.isArray(latest) &&
    latest.some((part) => part.type === 'tool-approval-request' && part.toolCallId === toolCallId)
  )
}

/** A plain function may return a stream too. Its last item is the tool's result. */
async function lastOf(value: unknown): Promise<unknown> {
  if (!(Symbol.asyncIterator in Object(value))) return value
  let last: unknown
  for await (const item of value as AsyncIterable<unknown>) last = item
  return last
}
