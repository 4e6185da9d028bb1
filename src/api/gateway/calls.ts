// A `tools/call` through the gateway, and what the client and the log are told if its upstream fails.

import { OutboundError } from '../../platform/outbound/outbound.js'
import { failureAnswer, gateCall } from '../../protocol/mcp/calls.js'
import type { ToolCall } from '../../protocol/mcp/messages.js'
import type { McpServices } from '../../protocol/mcp/services.js'
import { formatEvent } from '../http/responder.js'
import type { Exchange } from './exchange.js'
import { forward } from './forward.js'
import { headersFor, type ParamHeaders } from './headers.js'

export async function relayCall(
  exchange: Exchange,
  gating: McpServices,
  call: ToolCall,
  paramHeaders: ParamHeaders,
): Promise<void> {
  const { reply, request } = exchange
  function notify(data: string): void {
    if (/text\/event-stream|\*\/\*/i.test(request.headers.accept ?? '*/*'))
      void reply.write(formatEvent({ event: 'message', data }))
  }
  const step = await gateCall(gating, call, { signal: reply.signal, notify })
  if (step.action === 'answer') return reply.answer(step.text)

  const headers = { ...headersFor(exchange, call), ...(await paramHeaders(exchange, call, step.text)) }
  const fail = async (summary: string): Promise<void> =>
    step.ref && gating.report(step.ref.permitId, 'failed', summary)
  if (reply.signal.aborted) return fail('Not run: the client left before the call was sent')
  // From revision 2026-07-28 on, a client cancels by leaving. Before it, the call runs on, and its outcome is kept.
  const signal = call.expects === 'typed result' ? reply.signal : undefined
  try {
    await forward(
      exchange,
      gating,
      { method: 'POST', headers, body: step.text, signal },
      { ...step, id: call.id },
    )
  } catch (error) {
    if (!(error instanceof OutboundError)) throw error
    if (signal?.aborted) return fail('The result is unknown: the client cancelled the call after it was sent')
    const cause = `the upstream "${exchange.upstream.name}" ${error.message}`
    await fail(error.mayHaveArrived ? `The result is unknown: ${cause}` : `Not run: ${cause}`)
    if (!error.mayHaveArrived) throw error
    const text = `Holdpoint sent this call once, but ${cause}. The result is unknown: the call may have run.
Do not repeat it until you have checked; tell the user.`
    reply.answer(await failureAnswer(gating.memory, call, text))
  }
}
