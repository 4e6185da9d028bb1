import type { Exchange } from '../exchange.js'
import type { Endpoint } from './endpoints.js'
import { FORMATS } from './formats/formats.js'

/** One HTTP request of one agent, on its way to one provider. */
export interface RelayExchange extends Exchange {
  endpoint: Endpoint
  runId: string | null
}

const PING_MS = 5000

/** Pings the agent's stream until the returned function is called, so that nothing on the way takes it for dead. */
export function keepAlive({ out, endpoint }: RelayExchange): () => void {
  const timer = setInterval(() => void out.write(FORMATS[endpoint.format].ping), PING_MS)
  return () => clearInterval(timer)
}

/** Counts what is kept of the reply. Throws `too_many_requests`: a reply has no effects, so it can be asked for again. */
export function countReply({ share }: Exchange, bytes: number): void {
  const refusal = share.resize(bytes)
  if (refusal) throw refusal
}
