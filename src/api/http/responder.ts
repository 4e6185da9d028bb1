// The HTTP response to an agent that speaks through the gateway or the relay: one JSON message, or a stream of events.
import { once } from 'node:events'
import type { ServerResponse } from 'node:http'

export interface Responder {
  /** Aborted if the client leaves before the response has ended. */
  signal: AbortSignal
  isStreaming: () => boolean
  isEnded: () => boolean
  /** Has no effect once the stream has begun. */
  setHeader: (name: string, value: string) => void
  /** Begins the stream if need be. Resolves once the client has room for more, or has left. */
  write: (events: string) => Promise<void>
  /** Ends the response with a message: as its body, or as the last event of a stream that has begun. */
  answer: (message: string, status?: number, contentType?: string) => void
  end: () => void
}

export function formatEvent({ event, id, data }: { event?: string; id?: string; data: string }): string {
  const fields = `${event ? `event: ${event}\n` : ''}${id ? `id: ${id}\n` : ''}`
  return `${fields}data: ${data.replace(/\r\n?|\n/g, '\ndata: ')}\n\n`
}

export function createResponder(response: ServerResponse): Responder {
  const gone = new AbortController()
  const { signal } = gone
  if (response.closed) gone.abort()
  response.once('close', () => response.writableEnded || gone.abort())
  const isOver = (): boolean => signal.aborted || response.writableEnded
  return {
    signal,
    isEnded: isOver,
    isStreaming: () => response.headersSent,
    setHeader: (name, value) => void (response.headersSent || response.setHeader(name, value)),
    async write(events) {
      if (isOver()) return
      if (!response.headersSent) {
        // Without the second header, nginx would hold the events back.
        response.writeHead(200, { 'Content-Type': 'text/event-stream', 'X-Accel-Buffering': 'no' })
      }
      if (!events) return response.flushHeaders()
      if (!response.write(events)) await once(response, 'drain', { signal }).catch(() => {})
    },
    answer(message, status = 200, contentType = 'application/json') {
      if (isOver()) return
      if (response.headersSent) return void response.end(formatEvent({ event: 'message', data: message }))
      response.statusCode = status
      if (message) response.setHeader('Content-Type', `${contentType}; charset=utf-8`)
      response.end(message)
    },
    end: () => void (isOver() || response.end()),
  }
}
