// `holdpoint/openai-agents`
import {
  type FunctionTool,
  type ToolInputParameters,
  type ToolOptions,
  type ToolOutputSchema,
  tool,
  type UnknownContext,
} from '@openai/agents'
import { type AdapterOptions, createToolGate } from './tool-gate.js'

export type { AdapterOptions }

type Definition = ToolOptions<undefined>

/**
 * The SDK's `tool()`, behind the gate. It takes the definition, not a finished tool, because only
 * `execute` sees the input as the schema parsed it.
 */
export function guardedTool<
  Parameters extends ToolInputParameters = undefined,
  Context = UnknownContext,
  Output extends ToolOutputSchema | undefined = undefined,
>(
  definition: ToolOptions<Parameters, Context, Output>,
  options: AdapterOptions = {},
): FunctionTool<Context, Parameters> {
  const plain = tool(definition)
  const gate = createToolGate(plain.name, options)
  const original = definition as unknown as Definition

  const execute: Definition['execute'] = async (input, context, details) => {
    const call = { input, callId: details?.toolCall?.callId, signal: details?.signal }
    const result = await gate.run(call, (snapshot) => original.execute(snapshot, context, details))
    if ('value' in result) return result.value
    // Text would break a declared output schema, so such a tool's `errorFunction` gets the error.
    if (definition.outputSchema) throw result.error
    // Thrown, it would reach the model as "please try again", without the reason.
    return result.refusal
  }
  const pauseIfHeld: typeof plain.needsApproval = async (context, input, callId) =>
    (await plain.needsApproval(context, input, callId)) || (await gate.hold({ input, callId })) !== undefined

  const needsApproval = options.pause ? pauseIfHeld : definition.needsApproval
  return tool({ ...definition, name: plain.name, execute, needsApproval } as typeof definition)
}
