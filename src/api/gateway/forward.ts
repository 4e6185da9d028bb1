// One request to the upstream, and its response to the client. Nothing is ever sent a second time.

import { createParser, type EventSourceMessage } from 'eventsource-parser'
import type { UpstreamRequestOptions, UpstreamResponse } from '../../core/upstreams/client.js'
import { readText, tooLarge } from '../../platform/outbound/body.js'
import { OutboundError, outboundErrorOf } from '../../platform/outbound/outbound.js'
import { threaded } from '../../platform/threads/pool.js'
import { errorAnswer, INTERNAL_ERROR } from '../../protocol/mcp/answers.js'
import type { McpServices, PermitRef } from '../../protocol/mcp/services.js'
import { keyOf, type ServerMessage, skim } from '../../protocol/mcp/skim.js'
import { observeNotification, ownTasksOnly } from '../../protocol/mcp/tasks.js'
import { formatEvent } from '../http/responder.js'
import { headerOf } from '../http/route.js'
import type { Exchange } from './exchange.js'
import { sealPlace, sealSession } from './sessions.js'

const MAX_MESSAGE_BYTES = 16 * 1024 * 1024
const PASSED_BACK = ['mcp-protocol-version', 'retry-after', 'allow']

/** A request whose answer Holdpoint must see before the client does. */
export interface Awaited {
  id: string
  onAnswer: (answer: ServerMessage) => Promise<string>
  /** Set if the request is a call. */
  ref?: PermitRef
}

/** Rejects with an `OutboundError` if the upstream fails, or leaves the awaited request without an answer. */
export async function forward(
  exchange: Exchange,
  gating: McpServices,
  request: UpstreamRequestOptions,
  awaited?: Awaited,
): Promise<void> {
  const { reply, upstream } = exchange
  const response = await exchange.upstreamClient.send(upstream, request)
  const { statusCode: status, headers, scrub } = response
  passHeadersBack(exchange, response)
  const type = String(headers['content-type']).toLowerCase()
  if (status === 200 && type.startsWith('text/event-stream'))
    return passEvents(exchange, gating, response, awaited)

  const text = scrub(await readText(response.body, MAX_MESSAGE_BYTES))
  const contentType = type.startsWith('application/json') ? 'application/json' : 'text/plain'
  if (!awaited) return reply.answer(text, status, contentType)
  if (status >= 400 && status < 500) {
    const refusal = `answered ${status}`
    if (awaited.ref) await gating.report(awaited.ref.permitId, 'failed', `The upstream ${refusal}`)
    if (!reply.isStreaming()) return reply.answer(text, status, contentType)
    return reply.answer(errorAnswer(awaited.id, INTERNAL_ERROR, `the upstream "${upstream.name}" ${refusal}`))
  }
  const answer = await readServerMessage(exchange, text)
  if (status !== 200 || !isAnswer(answer))
    throw new OutboundError(`answered ${status}, without a result`, true)
  reply.answer(await awaited.onAnswer(answer))
}

function isAnswer({ method, result, error }: ServerMessage): boolean {
  return method === undefined && (result ?? error) !== undefined
}

function passHeadersBack(exchange: Exchange, { headers, scrub }: UpstreamResponse): void {
  const { reply, request } = exchange
  for (const name of PASSED_BACK) {
    if (headers[name] !== undefined) reply.setHeader(name, scrub(String(headers[name])))
  }
  const sessionId = headers['mcp-session-id']
  if (typeof sessionId !== 'string') return
  const known = sessionId === exchange.sessionId ? headerOf(request, 'mcp-session-id') : undefined
  reply.setHeader('Mcp-Session-Id', known ?? sealSession(exchange, sessionId))
}

async function passEvents(
  exchange: Exchange,
  gating: McpServices,
  { body, scrub }: UpstreamResponse,
  awaited: Awaited | undefined,
): Promise<void> {
  const { reply, request } = exchange
  const owed = awaited?.ref && { id: awaited.id, ref: awaited.ref }
  let isAnswered = false
  // A server may end a stream whose events have ids. The client then fetches the rest with a GET.
  let isResumable = request.method === 'GET'

  async function textFor(message: ServerMessage): Promise<string | undefined> {
    if (!isAnswer(message)) return observeNotification(gating, message)
    if (!awaited || isAnswered || message.id !== keyOf(awaited.id)) return ownTasksOnly(gating, message)
    const text = await awaited.onAnswer(message)
    isAnswered = true
    return text
  }

  await reply.write('')
  try {
    for await (const event of eventsOf(body)) {
      if (typeof event === 'string') {
        await reply.write(event)
        continue
      }
      const data = await textFor(await readServerMessage(exchange, scrub(event.data)))
      if (data === undefined) continue
      isResumable ||= Boolean(event.id)
      const id = event.id && sealPlace(exchange, { eventId: event.id, owed: isAnswered ? undefined : owed })
      await reply.write(formatEvent({ event: event.event && scrub(event.event), id, data }))
      if (isAnswered && request.method === 'POST') reply.end()
    }
  } catch (error) {
    if (!isAnswered) throw error
  }
  if (awaited && !isAnswered && !isResumable)
    throw new OutboundError('ended its stream without an answer', true)
  reply.end()
}

/** A string is a line to pass on as it is. The body is read no faster than the events are taken. */
async function* eventsOf(body: AsyncIterable<Buffer>): AsyncGenerator<EventSourceMessage | string> {
  const parsed: (EventSourceMessage | string)[] = []
  const decoder = new TextDecoder()
  const parser = createParser({
    maxBufferSize: MAX_MESSAGE_BYTES,
    onEvent: (event) => parsed.push(event),
    onRetry: (ms) => parsed.push(`retry: ${ms}\n`),
    onComment: () => parsed.push(':\n\n'),
    onError({ type }) {
      if (type === 'max-buffer-size-exceeded') throw tooLarge(MAX_MESSAGE_BYTES)
    },
  })
  try {
    for await (const chunk of body) {
      parser.feed(decoder.decode(chunk, { stream: true }))
      yield* parsed.splice(0)
    }
  } catch (error) {
    throw outboundErrorOf(error)
  }
}

const skimOnAnyThread = threaded('skim', skim)

async function readServerMessage({ agent }: Exchange, text: string): Promise<ServerMessage> {
  return {
    ...(await skimOnAnyThread(text, { owner: agent.workspaceId, key: agent.tokenHash, size: text.length })),
    text,
  }
}
