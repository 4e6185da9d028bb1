// MCP's Streamable HTTP, in front of the upstreams. It keeps nothing that another replica would need.

import { appendEvents, type NewEvent } from '../../core/log/append.js'
import { type UpstreamRequestOptions, upstreamFailed } from '../../core/upstreams/client.js'
import type { Agent } from '../../core/workspaces/keyring.js'
import { batched } from '../../platform/db/batch.js'
import { refusalOf } from '../../platform/db/errors.js'
import { OutboundError } from '../../platform/outbound/outbound.js'
import { threaded } from '../../platform/threads/pool.js'
import { notFound, Refusal } from '../../protocol/errors.js'
import { errorAnswer, INTERNAL_ERROR, INVALID_REQUEST } from '../../protocol/mcp/answers.js'
import { settleCall } from '../../protocol/mcp/calls.js'
import { type ClientMessage, readClientMessage } from '../../protocol/mcp/messages.js'
import type { McpServices } from '../../protocol/mcp/services.js'
import { routeTaskRequest } from '../../protocol/mcp/tasks.js'
import { decodeText } from '../../protocol/text.js'
import { withBody } from '../http/intake.js'
import { createReply } from '../http/responder.js'
import type { Context } from '../http/route.js'
import { headerOf } from '../http/route.js'
import { relayCall } from './calls.js'
import { confirmAccess, type Exchange, type GatewayServices } from './exchange.js'
import { type Awaited, forward } from './forward.js'
import { createGating } from './gating.js'
import { createParamHeaders, headersFor } from './headers.js'
import { openPlace, openSession } from './sessions.js'

const HEADER_MISMATCH = -32020
/** How soon a stream that only listens ends once its agent has lost access. */
const CONFIRM_ACCESS_MS = 5000

const readOnAnyThread = threaded('readClientMessage', readClientMessage)

interface Gateway {
  serve: (context: Context<Agent>) => Promise<void>
  /** Ends the streams that only listen, and answers waiting calls with "pending, retry". */
  stop: () => void
}

export function createGateway(services: GatewayServices): Gateway {
  const paramHeaders = createParamHeaders(services.upstreamClient)
  const append = batched(async (events: NewEvent[]) => {
    await appendEvents(services.store, events)
    return events
  })
  const listening = new Set<AbortController>()
  let isStopping = false

  /** A stream that may last for days, and so must not outlive its client, its key or this server. */
  async function listen(
    exchange: Exchange,
    gating: McpServices,
    request: UpstreamRequestOptions,
    awaited?: Awaited,
  ): Promise<void> {
    const ending = new AbortController()
    const end = (): void => ending.abort()
    const timer = setInterval(() => confirmAccess(exchange).catch(end), CONFIRM_ACCESS_MS)
    exchange.reply.signal.addEventListener('abort', end)
    if (exchange.reply.signal.aborted) end()
    listening.add(ending)
    try {
      await forward(exchange, gating, { ...request, signal: ending.signal, mayIdle: true }, awaited)
    } catch (error) {
      if (!exchange.reply.isStreaming()) throw error
      exchange.reply.end()
    } finally {
      clearInterval(timer)
      listening.delete(ending)
    }
  }

  function get(exchange: Exchange): Promise<void> {
    const gating = createGating(exchange, append)
    const sealed = headerOf(exchange.request, 'last-event-id')
    const { eventId, owed } = sealed ? openPlace(exchange, sealed) : {}
    const headers = { ...headersFor(exchange), ...(eventId && { 'last-event-id': eventId }) }
    // A stream can be replayed, so an `input_required` in it earns no continuation.
    const awaited: Awaited | undefined = owed && {
      ...owed,
      onAnswer: async (answer) =>
        answer.result?.resultType === 'input_required' ? answer.text : settleCall(gating, owed.ref, answer),
    }
    return listen(exchange, gating, { method: 'GET', headers }, awaited)
  }

  async function relay(exchange: Exchange, message: ClientMessage): Promise<void> {
    const { reply } = exchange
    const gating = createGating(exchange, append, message)
    if (message.kind === 'call') return relayCall(exchange, gating, message, paramHeaders)
    const request = {
      method: 'POST',
      headers: headersFor(exchange, message),
      body: message.text,
      signal: reply.signal,
    }
    if (message.kind === 'task') {
      const step = await routeTaskRequest(gating, message)
      return step.action === 'answer'
        ? reply.answer(step.text)
        : forward(exchange, gating, request, { ...step, id: message.id })
    }
    if (message.kind === 'cancel' && (await gating.cancel(message.id))) return reply.answer('', 202)
    return (message.method === 'subscriptions/listen' ? listen : forward)(exchange, gating, request)
  }

  async function post(exchange: Exchange, body: Buffer): Promise<void> {
    const { reply, request, agent } = exchange
    let message: ClientMessage
    try {
      message = await readOnAnyThread(decodeText(body, 'the message'), {
        owner: agent.workspaceId,
        key: agent.tokenHash,
        size: body.length,
      })
    } catch (error) {
      if (!(error instanceof Refusal)) throw error
      return reply.answer(errorAnswer('null', INVALID_REQUEST, error.message), 400)
    }
    const id = message.kind === 'cancel' ? 'null' : message.id
    if ((headerOf(request, 'mcp-method') ?? message.method) !== message.method) {
      return reply.answer(
        errorAnswer(id, HEADER_MISMATCH, 'Mcp-Method is not the method of the message'),
        400,
      )
    }
    await relay(exchange, message).catch((error) => {
      if (reply.signal.aborted || !reply.isStreaming()) throw error
      const refusal = refusalOf(namingUpstream(exchange, error))
      if (refusal.status >= 500) services.log.error({ err: error }, 'a request to the gateway failed')
      reply.answer(errorAnswer(id, INTERNAL_ERROR, refusal.message))
    })
  }

  function handle(exchange: Exchange): Promise<void> {
    const { request, reply, agent } = exchange
    if (request.method === 'POST') return withBody(request, agent.tokenHash, (body) => post(exchange, body))
    if (request.method === 'GET') return get(exchange)
    const ending = { method: 'DELETE', headers: headersFor(exchange), signal: reply.signal }
    return forward(exchange, createGating(exchange, append), ending)
  }

  const serve: Gateway['serve'] = async (context) => {
    const exchange = await exchangeOf(services, context, () => isStopping)
    await handle(exchange).catch((error) => {
      const isDeparture =
        exchange.reply.signal.aborted && (error instanceof OutboundError || error?.name === 'AbortError')
      if (!isDeparture) throw namingUpstream(exchange, error)
    })
  }

  return {
    serve,
    stop() {
      isStopping = true
      for (const ending of listening) ending.abort()
    },
  }
}

function namingUpstream({ upstream }: Exchange, error: unknown): unknown {
  return error instanceof OutboundError ? upstreamFailed(upstream, error) : error
}

async function exchangeOf(
  services: GatewayServices,
  { request, response, caller: agent, params }: Context<Agent>,
  isStopping: () => boolean,
): Promise<Exchange> {
  const reply = createReply(response)
  refuseOtherOrigin(headerOf(request, 'origin'), services.publicUrl)
  const upstream = await services.upstreams.findFor(agent, params.name)
  if (upstream.kind !== 'mcp') throw notFound('upstream')
  if (!['POST', 'GET', 'DELETE'].includes(request.method ?? '')) {
    response.setHeader('Allow', 'GET, POST, DELETE')
    throw new Refusal('invalid_request', 'MCP uses GET, POST and DELETE', 405)
  }
  const scope = JSON.stringify([agent.workspaceId, agent.name, upstream.name, upstream.url])
  const sealed = headerOf(request, 'mcp-session-id')
  const sessionId = sealed ? openSession({ store: services.store, scope }, sealed) : undefined
  return { ...services, request, reply, agent, upstream, scope, sessionId, isStopping }
}

/** MCP requires this of every server, so that a web page cannot reach one through its visitor's browser. */
function refuseOtherOrigin(origin: string | undefined, publicUrl: string | undefined): void {
  if (origin === undefined || /^https?:\/\/(?:localhost|127\.0\.0\.1|\[::1\])(?::\d+)?$/.test(origin)) return
  if (publicUrl && origin === new URL(publicUrl).origin) return
  throw new Refusal('forbidden', 'a page of another origin may not use the gateway')
}
