// One `tools/call`, from the client's request to its outcome.
import { progress, resultAnswer, toolError } from './answers.js'
import { offerContinuation, takeContinuation } from './continuations.js'
import { withArguments, withField } from './edits.js'
import { skim, type ToolCall } from './messages.js'
import type { GateAnswer, McpServices, Memory, Permit, Step } from './services.js'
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
  if (call.isContinuation) {
    const continued = await takeContinuation(memory, call)
    if (!continued) return refuse(memory, call, BAD_CONTINUATION)
    return forward(services, { ...call, text: continued.text }, continued.permit)
  }
  const answer = await askWithProgress(services, call, caller)
  switch (answer.status) {
    case 'run':
      return forward(services, call, { id: answer.id, arguments: answer.arguments })
    case 'pending':
      return refuse(memory, call, pendingText(answer.approvalId))
    case 'refused':
      return refuse(memory, call, answer.text)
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

function forward({ memory, report }: McpServices, call: ToolCall, permit: Permit): Step {
  async function onAnswer(answer: string): Promise<string> {
    const { error, result } = skim(answer)
    if (result?.resultType === 'input_required') {
      return offerContinuation(memory, call, answer, { permit, serverState: result.requestState })
    }
    const taskId = startedTaskId(result)
    if (taskId === undefined) await report(permit.id, error || result?.isError ? 'failed' : 'succeeded')
    else await followTask(memory, taskId, permit.id)
    return answer
  }
  const args = permit.arguments ?? (call.hasBlankArguments ? call.arguments : undefined)
  const text = args === undefined ? call.text : withArguments(call.text, args)
  return {
    action: 'forward',
    text: withField(text, ['params', '_meta', IDEMPOTENCY_KEY], permit.id),
    onAnswer,
  }
}

/** A refusal is a tool's error, so that the model reads it, in the one shape that this client can parse. */
async function refuse(memory: Memory, { id, expects }: ToolCall, text: string): Promise<Step> {
  switch (expects) {
    case 'result':
      return { action: 'answer', text: resultAnswer(id, toolError(text)) }
    case 'typed result':
      return { action: 'answer', text: resultAnswer(id, { ...toolError(text), resultType: 'complete' }) }
    case 'task':
      return { action: 'answer', text: resultAnswer(id, { task: await refusedTask(memory, text) }) }
  }
}
