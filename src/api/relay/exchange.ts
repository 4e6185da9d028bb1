import type { IncomingMessage as Request } from 'node:http'
import type { Logger } from 'pino'
import type { FindApproval } from '../../core/approvals/read.js'
import type { Watcher } from '../../core/approvals/watch.js'
import type { RecordCost } from '../../core/gate/facts/costs.js'
import type { Gate } from '../../core/gate/gate.js'
import type { UpstreamClient } from '../../core/upstreams/client.js'
import type { Upstream, Upstreams } from '../../core/upstreams/upstreams.js'
import type { Agent, Keyring } from '../../core/workspaces/keyring.js'
import type { Store } from '../../platform/db/store.js'
import type { Reply } from '../http/responder.js'
import type { Endpoint } from './endpoints.js'

/** What the relay calls. */
export interface RelayServices {
  store: Store
  keyring: Keyring
  gate: Gate
  watcher: Watcher
  findApproval: FindApproval
  recordCost: RecordCost
  upstreams: Upstreams
  upstreamClient: UpstreamClient
  log: Logger
  metrics: { countVerdict: (answer: import('../../protocol/schemas/call.js').EvaluateAnswer) => void }
}

/** One HTTP request of one agent, on its way to one provider. */
export interface Exchange {
  services: RelayServices
  request: Request
  /** The response to the agent. */
  out: Reply
  agent: Agent
  upstream: Upstream
  endpoint: Endpoint
  runId: string | null
}

const PING_MS = 5000

/** Pings the agent's stream until the returned function is called, so that nothing on the way takes it for dead. */
export function keepAlive({ out }: Exchange, ping: string): () => void {
  const timer = setInterval(() => void out.write(ping), PING_MS)
  return () => clearInterval(timer)
}
