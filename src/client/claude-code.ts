// Claude Code's PreToolUse hook: its input in, its output out.
import { isJsonObject, normalize, parseJson } from '../protocol/json.js'
import type { Call, Client } from './client.js'
import type { Limits } from './connection.js'
import { HoldpointError, refusalText } from './error.js'
import { obtainPermit } from './permit.js'

/** What the hook prints. Anything that this throws must block the call too. */
export async function answerHook(client: Client, input: string, limits: Limits): Promise<object> {
  try {
    const { id, approved } = await obtainPermit(client, callOf(input), limits)
    // `allow` skips Claude Code's own prompt. The policy alone has not earned that, so it decides nothing.
    return approved ? decision('allow', `Approved in Holdpoint as ${id}`) : {}
  } catch (error) {
    if (error instanceof HoldpointError) return decision('deny', refusalText(error))
    throw error
  }
}

function decision(permissionDecision: 'allow' | 'deny', permissionDecisionReason: string): object {
  return { hookSpecificOutput: { hookEventName: 'PreToolUse', permissionDecision, permissionDecisionReason } }
}

function callOf(input: string): Call {
  const event = parseJson(input, "the hook's input", 1)
  if (!isJsonObject(event) || event.hook_event_name !== 'PreToolUse') {
    throw new Error("the hook's input is not a PreToolUse event; register the hook for that event only")
  }
  const text = (field: string): string | undefined => {
    const value = event[field]
    return typeof value === 'string' ? value : undefined
  }
  const toolName = text('tool_name')
  if (!toolName || !isJsonObject(event.tool_input)) {
    throw new Error("the hook's input needs a tool_name, and a tool_input that is an object")
  }
  return {
    toolName,
    arguments: normalize(event.tool_input),
    runId: text('session_id'),
    callId: text('tool_use_id'),
    // The same command does different things in different directories.
    target: text('cwd'),
  }
}
