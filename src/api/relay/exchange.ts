import type { Exchange } from '../exchange.js'
import type { Endpoint } from './endpoints.js'
import { FORMATS } from './formats/formats.js'
import type { Seam } from './rounds/dialect.js'

/** One HTTP request of one agent, on its way to one provider. */
export interface RelayExchange extends Exchange {
  endpoint: Endpoint
  runId: string | null
  /** Whether the agent's stream has had an event, and what it has had of replies that were dropped. */
  hasEvents?: boolean
  seam?: Seam
  /** What is kept of refused replies. */
  carriedBytes?: number
  /** When the wait for reviewers ends, on the clock of `performance.now`. One wait spans all the rounds. */
  waitEndsAt?: number
}

const PING_MS = 5000

/** Pings the agent's stream until the returned function is called, so that nothing on the way takes it for dead. */
export function keepAlive(exchange: RelayExchange): () => void {
  const { ping, laterPing = ping } = FORMATS[exchange.endpoint.format]
  const timer = setInterval(() => void exchange.out.write(exchange.hasEvents ? laterPing : ping), PING_MS)
  return () => clearInterval(timer)
}

/** Counts what is kept of the reply. Throws `too_many_requests`: a reply has no effects, so it can be asked for again. */
export function countReply({ share, carriedBytes = 0 }: RelayExchange, bytes: number): void {
  const refusal = share.resize(carriedBytes + bytes)
  if (refusal) throw refusal
}
