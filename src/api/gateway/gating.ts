// What the gateway gives to the gating of MCP messages: the gate in this process, and memory in the database.

import type { Client } from '../../client/client.js'
import { HoldpointError, refusalText } from '../../client/error.js'
import { seekPermit } from '../../client/permit.js'
import { agentActor, type NewEvent } from '../../core/log/append.js'
import { OutboundError } from '../../platform/outbound/outbound.js'
import { RUN_HEADER } from '../../protocol/http.js'
import type { ClientMessage } from '../../protocol/mcp/messages.js'
import type { McpServices } from '../../protocol/mcp/services.js'
import { headerOf } from '../http/route.js'
import { createCancellations } from './cancellations.js'
import { confirmAccess, type Exchange } from './exchange.js'
import { createLocalClient } from './local-client.js'
import { createMemory } from './memory.js'
import { confirmSession } from './sessions.js'

export interface Gating extends McpServices {
  /** Withdraws the hold that a request is waiting for, on whichever replica. Resolves with whether it did. */
  cancel: (requestId: string) => Promise<boolean>
}

/** Ends a wait because the server is stopping. The hold stays open for the client's retry. */
class StillPending extends Error {
  constructor(readonly approvalId: string) {
    super('the server is stopping')
  }
}

/** `append` adds an event to a shared commit. `message` is that of a POST. */
export function createGating(
  exchange: Exchange,
  append: (event: NewEvent) => Promise<unknown>,
  message?: ClientMessage,
): Gating {
  const { store, agent, upstream, request, sessionId, log } = exchange
  const memory = createMemory(store, exchange.scope)
  const client = confirmingClaims(exchange, createLocalClient(exchange))
  const waitMs = upstream.wait_seconds * 1000
  const cancellations = createCancellations(memory, sessionId, waitMs)
  /** The call that the policy let through just now. Its outcome needs no lookup, and can share a commit. */
  let unheld: { id: string; tool: string } | undefined

  const ask: McpServices['ask'] = async (call, { signal, onHeld }) => {
    let waiting: string | undefined
    async function announce({ approvalId }: { approvalId: string }): Promise<void> {
      if (message?.kind !== 'call') return
      waiting = message.id
      const { isCancelled } = await cancellations.noteHold(waiting, approvalId)
      if (isCancelled) return void (await client.cancel(approvalId))
      // Progress begins the response, and after that no 404 could tell the client that its session has ended.
      if (message.progressToken !== undefined) await confirmSession(exchange).catch(ignoreOutage)
      onHeld(approvalId)
    }
    try {
      const options = { signal, timeoutMs: waitMs, onHeld: announce }
      const answer = await seekPermit(
        client,
        { ...call, runId: headerOf(request, RUN_HEADER) || undefined },
        options,
        'wait',
      )
      if (answer.status === 'run' && !answer.approved) unheld = { id: answer.id, tool: call.toolName }
      return answer
    } catch (error) {
      if (error instanceof StillPending) return { status: 'pending', approvalId: error.approvalId }
      if (error instanceof HoldpointError) return { status: 'refused', text: refusalText(error) }
      throw error
    } finally {
      // The call may be claimed by now, so a failure to tidy up must not stop it.
      if (waiting) await cancellations.forget(waiting).catch(() => {})
    }
  }

  return {
    ...{ ask, memory },
    serverName: upstream.name,
    isShared: true,
    async report(id, status, summary) {
      const origin = { workspaceId: agent.workspaceId, actor: agentActor(agent.name), agent: agent.name }
      const reporting =
        unheld?.id === id
          ? append({
              ...origin,
              type: 'outcome',
              call: id,
              tool: unheld.tool,
              detail: { status, summary: summary ?? null },
            })
          : client.report(id, { status, summary })
      await reporting.catch((err) => log.warn({ err, call: id }, 'an outcome was not recorded'))
    },
    async cancel(requestId) {
      const approvalId = await cancellations.noteCancellation(requestId)
      return approvalId !== undefined && !(await client.cancel(approvalId)).claimed_at
    },
  }
}

function ignoreOutage(error: unknown): void {
  if (!(error instanceof OutboundError)) throw error
}

/** A claim spends the approval, so whatever could keep the call from reaching its server is checked first. */
function confirmingClaims(exchange: Exchange, client: Client): Client {
  let approved: string | undefined
  return {
    ...client,
    async approval(id, options) {
      const approval = await client.approval(id, options)
      if (approval.state === 'pending' && exchange.isStopping()) throw new StillPending(id)
      if (approval.state === 'approved') approved = id
      return approval
    },
    async evaluate(call, options) {
      if (options?.approvalId !== undefined && options.approvalId === approved) {
        exchange.upstream = await confirmAccess(exchange)
        await exchange.upstreamClient.prepare(exchange.upstream)
        await confirmSession(exchange)
      }
      return client.evaluate(call, options)
    },
  }
}
