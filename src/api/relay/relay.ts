// The base URL for a provider's SDK. Requests go to the provider, and replies come back through the gate.

import { type UpstreamResponse, upstreamFailed } from '../../core/upstreams/client.js'
import type { Agent } from '../../core/workspaces/keyring.js'
import { refusalOf } from '../../platform/db/errors.js'
import { readText } from '../../platform/outbound/body.js'
import { OutboundError } from '../../platform/outbound/outbound.js'
import { Refusal, STATUS_OF } from '../../protocol/errors.js'
import { RUN_HEADER } from '../../protocol/http.js'
import { sha256 } from '../../protocol/ids.js'
import { evaluateRequest } from '../../protocol/schemas/call.js'
import { RELAY_PATH } from '../../protocol/schemas/upstream.js'
import { createIntake } from '../http/intake.js'
import { createReply, formatEvent } from '../http/responder.js'
import type { Context } from '../http/route.js'
import { headerOf } from '../http/route.js'
import { endpointOf, headersToPassBack, headersToSend, mediaTypeOf } from './endpoints.js'
import type { Exchange, RelayServices } from './exchange.js'
import type { ErrorBody } from './formats/format.js'
import { FORMATS } from './formats/formats.js'
import { blockedAsUnreadable } from './holding/judge.js'
import { findEarlier, gateReply, type Result, resumeReply } from './holding/release.js'
import { readRequest } from './reading/tasks.js'
import { type Asked, MAX_REPLY_BYTES, type Received, receive } from './receive.js'

/** Prompts have a budget of their own: they are large, and are held until the model begins to answer. */
const withPrompt = createIntake({ bodyMib: 32, ownerMib: 128, totalMib: 384 })

type Started = { keptId: string } | { response: UpstreamResponse; asked: Asked; requestHash: string }

export function createRelay(services: RelayServices): (context: Context<Agent>) => Promise<void> {
  return async (context) => {
    const exchange = await exchangeOf(services, context)
    await relay(exchange).catch((error) => {
      const { out, upstream } = exchange
      if (out.signal.aborted && (error instanceof OutboundError || error?.name === 'AbortError')) return
      const named = error instanceof OutboundError ? upstreamFailed(upstream, error) : error
      if (!out.isStreaming()) throw named
      const { status, code, message } = refusalOf(named)
      if (status >= 500) services.log.error({ err: named }, 'a request to the relay failed')
      return sendError(exchange, status, { error: { code, message } })
    })
  }
}

async function exchangeOf(
  services: RelayServices,
  { request, response, caller: agent, params }: Context<Agent>,
): Promise<Exchange> {
  const out = createReply(response)
  const upstream = await services.upstreams.findFor(agent, params.name)
  const endpoint = endpointOf(
    upstream,
    request,
    String(request.url)
      .slice(RELAY_PATH.length)
      .replace(/^\/[^/]*|\?.*/g, ''),
  )
  const runId = headerOf(request, RUN_HEADER) || null
  const [issue] = evaluateRequest.shape.run_id.safeParse(runId).error?.issues ?? []
  if (issue) throw new Refusal('invalid_request', `${RUN_HEADER}: ${issue.message}`)
  return { services, request, out, agent, upstream, endpoint, runId }
}

/** Finds the reply that is kept for this request, or else sends the request to the provider. */
async function start(exchange: Exchange, body: Buffer): Promise<Started> {
  const { services, request, out, agent, upstream, endpoint, runId } = exchange
  const { format, path, use } = endpoint
  const read = use === 'free' ? undefined : await readRequest({ format, body }, agent, body.length)
  const requestHash = sha256(
    JSON.stringify([agent.workspaceId, agent.name, upstream.name, format, runId, read?.hash]),
  )
  const keptId = use === 'gated' && (await findEarlier(exchange, requestHash))
  if (keptId) return { keptId }
  const response = await services.upstreamClient.send(upstream, {
    method: request.method ?? 'GET',
    path,
    headers: headersToSend(request),
    body: request.method === 'POST' ? (read?.withUsage ?? body) : undefined,
    signal: out.signal,
  })
  return { response, requestHash, asked: { model: read?.model ?? '', hidesUsage: Boolean(read?.withUsage) } }
}

async function relay(exchange: Exchange): Promise<void> {
  const { request, out, agent, endpoint } = exchange
  const started = await withPrompt(request, agent.tokenHash, (body) => start(exchange, body))
  if ('keptId' in started) return send(exchange, await resumeReply(exchange, started.keptId), 0)

  const { response, asked, requestHash } = started
  const headers = headersToPassBack(response)
  setHeaders(exchange, headers)
  if (endpoint.use === 'free' || response.statusCode >= 400) {
    const text = response.scrub(await readText(response.body, MAX_REPLY_BYTES))
    return out.answer(text, response.statusCode, mediaTypeOf(response))
  }
  let received: Received
  try {
    received = await receive(exchange, response, asked)
  } catch (error) {
    return send(exchange, { status: 'refused', answer: blockedAsUnreadable(error) }, 0)
  }
  const { reply, calls, passed } = received
  return send(exchange, await gateReply(exchange, requestHash, { reply, calls, headers }), passed)
}

function setHeaders({ out }: Exchange, headers: Record<string, string>): void {
  for (const [name, value] of Object.entries(headers)) out.setHeader(name, value)
}

/** `passed` is how many of the reply's parts this response has had already. */
async function send(exchange: Exchange, result: Result, passed: number): Promise<void> {
  const { out } = exchange
  if (result.status !== 'run') return sendError(exchange, STATUS_OF[result.answer.error.code], result.answer)
  const { reply, headers } = result.released
  const text = reply.parts.slice(passed).join('')
  setHeaders(exchange, headers)
  if (!reply.isStream) return out.answer(text)
  await out.write(text)
  out.end()
}

async function sendError({ out, endpoint }: Exchange, status: number, body: ErrorBody): Promise<void> {
  const data = JSON.stringify(FORMATS[endpoint.format].wordError(body))
  // The SDKs would repeat a 409 on their own.
  out.setHeader('x-should-retry', 'false')
  if (!out.isStreaming()) return out.answer(data, status)
  await out.write(formatEvent({ event: 'error', data }))
  out.end()
}
