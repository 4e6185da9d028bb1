// One `tools/call`, from the client's request to its outcome.
import { progress, resultAnswer, toolError } from './answers.js'
import { offerContinuation, takeContinuation } from './continuations.js'
import { edit } from './edits.js'
import type { ToolCall } from './messages.js'
import { withNotice } from './notices.js'
import type { GateAnswer, McpServices, Memory, Permit, PermitRef, Step } from './services.js'
import type { ServerMessage } from './skim.js'
import { followTask, refusedTask, startedTaskId } from './tasks.js'

const PROGRESS_MS = 5000
const IDEMPOTENCY_KEY = 'holdpoint/idempotency-key'

const BAD_CONTINUATION = `Holdpoint did not run this call: it continues no call that is waiting for input.
Its requestState is missing, used, expired or for another call. To start again, send the call without requestState and inputResponses.`

const pendingText = (approvalId: string): string =>
  `Holdpoint has not run this call yet: it is pending as approval ${approvalId}.
Retry with exactly the same arguments to keep waiting. Reviewers will not be asked twice.`

interface Caller {
  /** Aborted when the client cancels the call or leaves. */
  signal: AbortSignal
  /** Sends the client a notification about this call. */
  notify: (text: string) => void
}

/** A call is forwarded only with a permit: a new one from the gate, or that of the call which it continues. */
export async function gateCall(services: McpServices, call: ToolCall, caller: Caller): Promise<Step> {
  const { memory } = services
  const refuse = async (text: string): Promise<Step> => ({
    action: 'answer',
    text: await failureAnswer(memory, call, text),
  })
  if (call.isContinuation) {
    const continued = await takeContinuation(memory, call)
    if (!continued) return refuse(BAD_CONTINUATION)
    return forward(services, call, continued.permit, continued.serverState)
  }
  const answer = await askWithProgress(services, call, caller)
  switch (answer.status) {
    case 'run':
      return forward(services, call, { id: answer.id, changed: answer.changed })
    case 'pending':
      return refuse(pendingText(answer.approvalId))
    case 'refused':
      return refuse(answer.text)
  }
}

async function askWithProgress(
  { ask, serverName }: McpServices,
  { name, arguments: args, progressToken }: ToolCall,
  { signal, notify }: Caller,
): Promise<GateAnswer> {
  let ticker: NodeJS.Timeout | undefined
  let ticks = 0
  function onHeld(approvalId: string): void {
    if (progressToken === undefined) return
    const tick = (): void => {
      if (!signal.aborted) notify(progress(progressToken, ++ticks, `Waiting for approval ${approvalId}`))
    }
    clearInterval(ticker)
    ticker = setInterval(tick, PROGRESS_MS)
    tick()
  }
  // A request id is only a counter, so there is no `call_id`: a retry finds its card by what it says.
  const toolName = serverName ? `${serverName}.${name}` : name
  try {
    return await ask({ toolName, skillName: serverName, arguments: args }, { signal, onHeld })
  } finally {
    clearInterval(ticker)
  }
}

async function forward(
  services: McpServices,
  call: ToolCall,
  permit: Permit,
  serverState?: unknown,
): Promise<Step> {
  const ref = { permitId: permit.id, notice: permit.changed?.notice }
  async function onAnswer(answer: ServerMessage): Promise<string> {
    if (answer.result?.resultType !== 'input_required') return settleCall(services, ref, answer)
    const continuation = { permit, serverState: answer.result.requestState }
    const requestState = await offerContinuation(services.memory, call, continuation)
    return edit(services, answer.text, { fields: [[['result', 'requestState'], requestState]] })
  }
  const fields: [string[], unknown][] = [[['params', '_meta', IDEMPOTENCY_KEY], permit.id]]
  if (call.isContinuation) fields.push([['params', 'requestState'], serverState])
  const args = permit.changed?.arguments ?? (call.hasBlankArguments ? call.arguments : undefined)
  return {
    action: 'forward',
    text: await edit(services, call.text, { arguments: args, fields }),
    onAnswer,
    ref,
  }
}

/** Records the server's last answer to a call as its outcome, and resolves with the text for the client. */
export async function settleCall(
  services: McpServices,
  ref: PermitRef,
  answer: ServerMessage,
): Promise<string> {
  const { error, result } = answer
  const taskId = startedTaskId(result)
  if (taskId !== undefined) await followTask(services.memory, taskId, ref)
  else await services.report(ref.permitId, error || result?.isError ? 'failed' : 'succeeded')
  return withNotice(services, answer, ref)
}

/** A refusal or a failure is a tool's error, so that the model reads it, in the one shape that this client can parse. */
export async function failureAnswer(
  memory: Memory,
  { id, expects }: ToolCall,
  text: string,
): Promise<string> {
  switch (expects) {
    case 'result':
      return resultAnswer(id, toolError(text))
    case 'typed result':
      return resultAnswer(id, { ...toolError(text), resultType: 'complete' })
    case 'task':
      return resultAnswer(id, { task: await refusedTask(memory, text) })
  }
}
