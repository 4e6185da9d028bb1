import type { IncomingMessage as Request } from 'node:http'
import type { Logger } from 'pino'
import type { Watcher } from '../../core/approvals/watch.js'
import type { Gate } from '../../core/gate/gate.js'
import type { UpstreamClient } from '../../core/upstreams/client.js'
import type { Upstream, Upstreams } from '../../core/upstreams/upstreams.js'
import type { Agent, Keyring } from '../../core/workspaces/keyring.js'
import type { Store } from '../../platform/db/store.js'
import { notFound } from '../../protocol/errors.js'
import type { Reply } from '../http/responder.js'

/** What the gateway calls. */
export interface GatewayServices {
  store: Store
  gate: Gate
  watcher: Watcher
  upstreams: Upstreams
  upstreamClient: UpstreamClient
  log: Logger
  metrics: { countVerdict: (answer: import('../../protocol/schemas/call.js').EvaluateAnswer) => void }
  keyring: Keyring
  publicUrl: string | undefined
}

/** One HTTP request of one agent, on its way to one upstream. */
export interface Exchange extends GatewayServices {
  request: Request
  reply: Reply
  agent: Agent
  upstream: Upstream
  /** Names this agent's way to this upstream. What is sealed or remembered under it opens for no other. */
  scope: string
  /** The upstream's own id for the client's session, if it has one. */
  sessionId: string | undefined
  /** Whether the server is shutting down. */
  isStopping: () => boolean
}

/** Throws if the key was revoked, or the upstream was removed, moved or closed to the agent, since the request began. */
export async function confirmAccess({ keyring, agent, upstreams, upstream }: Exchange): Promise<Upstream> {
  await keyring.verifyCached(agent.tokenHash)
  const current = await upstreams.findFor(agent, upstream.name)
  if (current.url !== upstream.url || current.kind !== 'mcp') throw notFound('upstream')
  return current
}
