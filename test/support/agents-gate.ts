// Gates that misbehave, on loopback.
import { once } from 'node:events'
import { createServer } from 'node:http'
import { text } from 'node:stream/consumers'

const id = 'a'.repeat(24)
const json = (status, body) => (_request, response) =>
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body))

const YES = { verdict: 'allow', id, policy_version: 1 }

export const FAULTS = {
  'is down': (request) => request.socket.destroy(),
  hangs: () => {},
  'hangs halfway': (_request, response) => response.writeHead(200).write(JSON.stringify(YES)),
  'answers 500': json(500, YES),
  'answers HTML with 200': (_request, response) => response.writeHead(200).end('<html>Sign in</html>'),
  'names an unknown verdict': json(200, { ...YES, verdict: 'sanitize' }),
  'says deny with 200': json(200, { ...YES, verdict: 'deny' }),
  'redirects to a yes': (request, response) =>
    request.url === '/yes'
      ? json(200, YES)(request, response)
      : response.writeHead(307, { location: '/yes' }).end(),
}

/** A server that answers with `handle`, which a test may replace. */
export async function startStandIn(handle?) {
  const server = createServer((request, response) => standIn.handle(request, response))
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const standIn = {
    handle,
    url: `http://127.0.0.1:${server.address().port}`,
    stop: () => server.close().closeAllConnections(),
  }
  return standIn
}

/** Passes a request on to the real gate, and resolves with a function that delivers its answer. */
export async function forward(url, request, response) {
  const headers = Object.entries(request.headers).filter(([name]) => /^(authorization|x-)/.test(name))
  const body = (await text(request)) || undefined
  const answer = await fetch(url + request.url, { method: request.method, headers, body })
  const reply = await answer.text()
  return () => response.writeHead(answer.status).end(reply)
}
