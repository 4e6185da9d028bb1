// Claude Code's hook: an event in, its answer out.
import { isJsonObject, type JsonObject, normalize, parseJson } from '../../protocol/json.js'
import type { Client } from '../client.js'
import type { Limits } from '../connection.js'
import { HoldpointError, refusalText } from '../error.js'
import { report } from '../perform.js'
import { obtainPermit, type Permit, reportNotStarted } from '../permit.js'
import type { RunningCalls } from './running.js'
import { targetOf } from './target.js'

/** The events that follow a tool, and the outcome that each means. */
export const OUTCOME_EVENTS = { PostToolUse: 'succeeded', PostToolUseFailure: 'failed' } as const

/** Claude Code waits for the report, and the tool has already run. */
const REPORT_LIMITS: Limits = { timeoutMs: 2000 }

interface Hook extends Limits {
  client: Client
  running: RunningCalls
  projectDir: string | undefined
  /** Whether the policy's yes is enough to skip Claude Code's own prompt. */
  authoritative: boolean
}

type HookEvent = Record<string, unknown>

const textOf = (value: unknown): string | undefined => (typeof value === 'string' ? value : undefined)
const toolUseOf = (event: HookEvent): string => JSON.stringify([event.session_id, event.tool_use_id])

/** What the hook prints. Anything that this throws must block the call too. */
export async function answerHook(hook: Hook, input: string): Promise<object> {
  // An event that follows a tool decides nothing, and holds the tool's output, which may be any JSON at all.
  const skimmed = skim(input)
  const status = Object.entries(OUTCOME_EVENTS).find(([name]) => name === skimmed.hook_event_name)?.[1]
  if (status) {
    const permitId = hook.running.take(toolUseOf(skimmed))
    if (permitId) await report(hook.client, permitId, { status }, REPORT_LIMITS)
    return {}
  }
  const event = parseJson(input, "the hook's input", 1)
  if (!isJsonObject(event) || event.hook_event_name !== 'PreToolUse') {
    throw new Error("the hook's input is not a PreToolUse event, or one that follows a tool")
  }
  const output = await decide(hook, event).catch((error) => {
    if (!(error instanceof HoldpointError)) throw error
    return { permissionDecision: 'deny', permissionDecisionReason: refusalText(error) }
  })
  const isEmpty = Object.keys(output).length === 0
  return isEmpty ? {} : { hookSpecificOutput: { hookEventName: 'PreToolUse', ...output } }
}

function skim(input: string): HookEvent {
  try {
    return JSON.parse(input) ?? {}
  } catch {
    return {}
  }
}

async function decide(hook: Hook, event: JsonObject): Promise<object> {
  const { client, projectDir, signal, timeoutMs } = hook
  const toolName = textOf(event.tool_name)
  if (!toolName || !isJsonObject(event.tool_input)) {
    throw new Error("the hook's input needs a tool_name, and a tool_input that is an object")
  }
  const place = { cwd: textOf(event.cwd), projectDir }
  const call = {
    toolName,
    arguments: normalize(event.tool_input),
    runId: textOf(event.session_id),
    callId: textOf(event.tool_use_id),
    target: targetOf(toolName, event.tool_input, place),
    reason: subagentOf(event),
    // A moment later than the hook's own deadline, so that the hook withdraws the hold before it expires.
    waitSeconds: timeoutMs === undefined ? undefined : Math.ceil(timeoutMs / 1000) + 5,
  }
  const permit = await obtainPermit(client, call, { signal, timeoutMs })
  const { changed } = permit
  const input = changed ? JSON.parse(changed.arguments) : event.tool_input
  // A link can move during the wait, and changed arguments can name another file.
  if (targetOf(toolName, input, place) !== call.target) {
    const cause = 'its path no longer leads to the target that was permitted'
    await reportNotStarted(client, permit.id, cause)
    throw new HoldpointError('invalid_call', cause)
  }
  if (call.callId) hook.running.remember(toolUseOf(event), permit.id)
  return {
    // `allow` skips Claude Code's own prompt. Unless it is authoritative, the policy alone has not earned that.
    ...(!permit.shadow &&
      (permit.approved || hook.authoritative) && {
        permissionDecision: 'allow',
        permissionDecisionReason: reasonFor(permit),
      }),
    ...(changed && { updatedInput: input, additionalContext: changed.notice }),
  }
}

function subagentOf(event: HookEvent): string | undefined {
  const [id, type] = [textOf(event.agent_id), textOf(event.agent_type)]
  return id && `Asked by the sub-agent ${type ? `${type} (${id})` : id}`
}

function reasonFor({ id, approved, standingId, reason }: Permit): string {
  if (standingId) return `Covered in Holdpoint by the standing approval ${standingId}`
  if (!approved) return `Allowed by Holdpoint's policy as ${id}`
  return `Approved in Holdpoint as ${id}${reason ? `: ${reason}` : ''}`
}
