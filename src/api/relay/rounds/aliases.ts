// A Responses stream must keep the id that it began with, though the provider knows that id as a refused reply.
// A request that goes on from that id must therefore go on from the reply that the agent really got.
import type { Memory } from '../../../protocol/mcp/services.js'
import { createMemory } from '../../gateway/memory.js'
import type { RelayExchange } from '../exchange.js'

/** As long as OpenAI stores a response. */
const ALIAS_MS = 30 * 24 * 3600_000

const aliasesOf = ({ services, agent, upstream }: RelayExchange): Memory =>
  createMemory(services.store, `response ids ${agent.workspaceId} ${upstream.name}`)

export const saveAlias = (exchange: RelayExchange, id: string, realId: string): Promise<void> =>
  aliasesOf(exchange).put(id, realId, ALIAS_MS)

export const realIdOf = (exchange: RelayExchange, id: string): Promise<string | undefined> =>
  aliasesOf(exchange).get(id)
