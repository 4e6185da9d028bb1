// The base URL for a provider's SDK. Requests go to the provider, and replies come back through the gate.
import type { BlockedRequest } from '../../core/gate/answers.js'
import type { ErrorAnswer } from '../../core/gate/settle.js'
import type { UpstreamResponse } from '../../core/upstreams/client.js'
import type { Agent } from '../../core/workspaces/keyring.js'
import { threaded } from '../../platform/threads/pool.js'
import { nextTurn } from '../../platform/threads/turns.js'
import { Refusal, STATUS_OF } from '../../protocol/errors.js'
import { RUN_HEADER } from '../../protocol/http.js'
import { sha256 } from '../../protocol/ids.js'
import { evaluateRequest } from '../../protocol/schemas/call.js'
import { type Exchange, loadOf, SMALL_BYTES, serveExchange } from '../exchange.js'
import { createBudget } from '../http/budget.js'
import { createIntake } from '../http/intake.js'
import { formatEvent } from '../http/responder.js'
import { type Context, headerOf } from '../http/route.js'
import { endpointOf, headersToPassBack, headersToSend, mediaTypeOf } from './endpoints.js'
import type { RelayExchange } from './exchange.js'
import { FORMATS } from './formats/formats.js'
import { findEarlier, type Result, release, unreadableReply } from './holding/release.js'
import { unpack } from './reading/frames.js'
import { piecesToSend, readRequest } from './reading/request.js'
import { type Asked, type Received, receive, receiveText } from './receive.js'

/** Prompts have a budget of their own: they are large, and are held until the model begins to answer. */
const withPrompt = createIntake({ bodyMib: 32, keyMib: 128, totalMib: 384 })
const shareOf = createBudget({ what: 'replies', freeBytes: SMALL_BYTES, keyMib: 64, totalMib: 192 })
const readOnAnyThread = threaded('readRequest', readRequest, SMALL_BYTES)

type Started =
  BlockedRequest | { keptId: string } | { response: UpstreamResponse; asked: Asked; requestHash: string }

export function serveRelay(services: Exchange['services'], context: Context<Agent>): Promise<void> {
  return serveExchange(services, context, shareOf, open, relay)
}

function open(exchange: Exchange): RelayExchange {
  const { request, upstream } = exchange
  const endpoint = endpointOf(upstream, request)
  const runId = headerOf(request, RUN_HEADER) || null
  const [issue] = evaluateRequest.shape.run_id.safeParse(runId).error?.issues ?? []
  if (issue) throw new Refusal('invalid_request', `${RUN_HEADER}: ${issue.message}`)
  const opened: RelayExchange = Object.assign(exchange, { endpoint, runId })
  opened.failStream = ({ code, message }) => sendError(opened, { error: { code, message } })
  return opened
}

/** Finds the reply that is kept for this request, or else sends the request to the provider. */
async function start(exchange: RelayExchange, body: Buffer): Promise<Started> {
  const { services, request, out, agent, upstream, endpoint, runId } = exchange
  const { format, path, use } = endpoint
  const read =
    use === 'free' ? undefined : await readOnAnyThread({ format, body }, loadOf(exchange, body.length))
  const requestHash = sha256(
    JSON.stringify([agent.workspaceId, agent.name, upstream.name, format, runId, read?.hash]),
  )
  const keptId = use === 'gated' && (await findEarlier(exchange, requestHash))
  if (keptId) return { keptId }
  const blocked = await services.gate.checkRequest(agent, { runId })
  if (blocked) return blocked
  const response = await services.upstreamClient.send(upstream, {
    method: request.method ?? 'GET',
    path,
    headers: headersToSend(request),
    body: request.method === 'POST' ? piecesToSend(body, read?.usageEdit) : undefined,
    signal: out.signal,
  })
  return { response, requestHash, asked: { model: read?.model ?? '', hidesUsage: Boolean(read?.usageEdit) } }
}

async function relay(exchange: RelayExchange): Promise<void> {
  const { request, out, agent, endpoint } = exchange
  const started = await withPrompt(request, agent.tokenHash, (body) => start(exchange, body))
  if ('error' in started) return sendError(exchange, started)
  if ('keptId' in started) return send(exchange, await release(exchange, started), false)

  const { response, asked, requestHash } = started
  const headers = headersToPassBack(response)
  setHeaders(exchange, headers)
  if (endpoint.use === 'free' || response.statusCode >= 400)
    return out.answer(await receiveText(exchange, response), response.statusCode, mediaTypeOf(response))
  let received: Received
  try {
    received = await receive(exchange, response, asked)
  } catch (error) {
    if (!(error instanceof Refusal) || error.code !== 'invalid_request') throw error
    return sendError(exchange, unreadableReply(error.message))
  }
  const fresh = { ...received, headers }
  return send(exchange, fresh.calls.length ? await release(exchange, { requestHash, fresh }) : fresh, true)
}

function setHeaders({ out }: Exchange, headers: Record<string, string>): void {
  for (const [name, value] of Object.entries(headers)) out.setHeader(name, value)
}

/** `hasFlowed` says whether this response has had the frames before the first call already. */
async function send(exchange: RelayExchange, result: Result, hasFlowed: boolean): Promise<void> {
  const { out } = exchange
  if ('error' in result) return sendError(exchange, result)
  const { isStream, packed = [], parts, flowed = 0 } = result.reply
  setHeaders(exchange, result.headers)
  if (!isStream) return out.answer(parts.join(''))
  let toSkip = hasFlowed ? flowed : 0
  function write(frames: string[]): Promise<void> {
    const text = frames.slice(toSkip).join('')
    toSkip = Math.max(0, toSkip - frames.length)
    return out.write(text)
  }
  for (const run of packed) await nextTurn().then(() => write(unpack(run)))
  await write(parts)
  out.end()
}

async function sendError({ out, endpoint }: RelayExchange, body: ErrorAnswer): Promise<void> {
  const data = JSON.stringify(FORMATS[endpoint.format].wordError(body))
  // The SDKs would repeat a 409 on their own.
  out.setHeader('x-should-retry', 'false')
  if (!out.isStreaming()) return out.answer(data, STATUS_OF[body.error.code])
  await out.write(formatEvent({ event: 'error', data }))
  out.end()
}
