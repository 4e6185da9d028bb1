import { randomUUID } from 'node:crypto'
import type { ErrorRequestHandler, Express, RequestHandler, Router } from 'express'
import { refusalOf } from '../../platform/db/errors.js'
import { notFound, Refusal } from '../../protocol/errors.js'
import { openApiRoute } from './openapi/document.js'
import { adminRoutes } from './routes/admin.js'
import { agentRoutes } from './routes/agent.js'
import { auditRoutes } from './routes/audit.js'
import { callbackRoutes } from './routes/callback.js'
import { healthRoutes } from './routes/health.js'
import { listRoutes } from './routes/list.js'
import { policyRoutes } from './routes/policy.js'
import { reviewRoutes } from './routes/review.js'
import { standingRoutes } from './routes/standing.js'
import { upstreamRoutes } from './routes/upstream.js'
import type { Services } from './services.js'

const REQUEST_ID = 'X-Request-Id'
const RETRY_AFTER_SECONDS = { 429: '5', 503: '1' } as Record<number, string | undefined>

/** The API, and the routers that share its listener. Each router costs those after it a turn, so agents come first. */
export function addRoutes(
  app: Express,
  services: Services,
  { forAgents, others }: Record<'forAgents' | 'others', Router[]>,
): void {
  app.disable('x-powered-by').disable('etag')
  app.use(observe(services), keepMalformedIds, agentRoutes(services), ...forAgents)
  app.use(
    [
      callbackRoutes,
      listRoutes,
      reviewRoutes,
      standingRoutes,
      adminRoutes,
      policyRoutes,
      upstreamRoutes,
      auditRoutes,
      healthRoutes,
    ].map((routes) => routes(services)),
  )
  app.use(openApiRoute())
  for (const router of others) app.use(router)
  app.use(() => {
    throw notFound('route')
  })
  app.use(answerError(services))
}

/** Logs the route's pattern, never the URL or the body: either can hold a secret. */
function observe({ log, metrics }: Services): RequestHandler {
  return (request, response, next) => {
    const startedAt = performance.now()
    const requestId = randomUUID()
    response.setHeader(REQUEST_ID, requestId).setHeader('Cache-Control', 'no-store')
    response.on('finish', () => {
      const ms = performance.now() - startedAt
      const { method } = request
      const route = request.route ? `${method} ${request.baseUrl}${request.route.path}` : 'unmatched'
      const status = response.statusCode
      metrics.timeRequest(route, status, ms / 1000)
      // An evaluation or a poll is routine, and the event log already has the former.
      const isRoutine =
        status <= 400 && (method === 'GET' || /\/(?:evaluate$|mcp\/|relay\/|sandbox)/.test(route))
      log[isRoutine ? 'debug' : 'info'](
        { request_id: requestId, route, status, ms: Math.round(ms) },
        'request',
      )
    })
    next()
  }
}

/** Express refuses a path that it cannot decode. Escaped, it reaches its route, which names what was not found. */
const keepMalformedIds: RequestHandler = (request, _response, next) => {
  try {
    if (request.url.includes('%')) decodeURIComponent(request.path)
  } catch {
    request.url = request.url.replace(/^[^?]*/, (path) => path.replaceAll('%', '%25'))
  }
  next()
}

function answerError({ log }: Services): ErrorRequestHandler {
  return (error, _request, response, _next) => {
    const refusal = refusalOfLibrary(error) ?? refusalOf(error)
    const { status } = refusal
    if (status >= 500) log.error({ request_id: response.get(REQUEST_ID), err: error }, 'a request failed')
    if (response.headersSent) return void response.destroy()
    const retryAfter = RETRY_AFTER_SECONDS[status]
    if (retryAfter) response.set('Retry-After', retryAfter)
    if (status === 401) response.set('WWW-Authenticate', 'Bearer')
    response.status(status).json({ error: { code: refusal.code, message: refusal.message } })
  }
}

/** Express and its parsers mark a bad request with a 4xx `status`. */
function refusalOfLibrary(error: Error & { status?: number }): Refusal | undefined {
  if (error instanceof Refusal) return undefined
  if (error.status === 413) return new Refusal('too_large', 'the body is too large')
  if (error.status && error.status < 500) return new Refusal('invalid_request', 'the body could not be read')
  return undefined
}
