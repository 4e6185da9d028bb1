// From a reply with calls to what its agent gets: the reply, at most once, or the reason why not.
import {
  approvalIdsOf,
  type ErrorAnswer,
  isOwnedBy,
  type Propose,
  type ProposedCall,
  type Settlement,
  settle,
} from '../../../core/gate/settle.js'
import { threaded } from '../../../platform/threads/pool.js'
import { notFound, Refusal } from '../../../protocol/errors.js'
import { APPROVAL_HEADER, MAX_BODY_BYTES } from '../../../protocol/http.js'
import { loadOf, SMALL_BYTES } from '../../exchange.js'
import { headerOf } from '../../http/route.js'
import { countReply, keepAlive, type RelayExchange } from '../exchange.js'
import { rewrite, sizeOf, workOf } from '../reading/reply.js'
import { erase, findKept, type KeptReply, keep, latestApprovals, putBack, withLease } from './kept.js'

const rewriteOnAnyThread = threaded('rewrite', rewrite, SMALL_BYTES)

export type Result = KeptReply | ErrorAnswer

function blocked(message: string, metadata: Record<string, unknown>): ErrorAnswer {
  return { verdict: 'deny', error: { code: 'firewall_blocked', message, metadata } }
}

export const unreadableReply = (cause: string): ErrorAnswer =>
  blocked(`the model's reply is blocked, because it cannot be read: ${cause}`, {
    reason_code: 'unreadable_call',
  })

/** The kept reply that this request asks for again, if there is one. */
export async function findEarlier(exchange: RelayExchange, requestHash: string): Promise<string | undefined> {
  const { services, request, upstream } = exchange
  const presented = headerOf(request, APPROVAL_HEADER)
  if (presented) {
    let approval = await services.findApproval(presented)
    if (!approval || !isOwnedBy(exchange.agent)(approval)) throw notFound('approval')
    const ids = [presented]
    for (; approval?.amends; approval = await services.findApproval(approval.amends))
      ids.push(approval.amends)
    const id = await findKept(services.store.db, requestHash, ids)
    if (id) return id
  }
  // A client that gave up waiting asks again without an id, since it never learned one.
  const mayBeRetry = upstream.wait_seconds > 0 || Number(headerOf(request, 'x-stainless-retry-count')) > 0
  return mayBeRetry ? findKept(services.store.db, requestHash) : undefined
}

/** The arguments go as a string, because a model can write anything there. */
function bodyOf({ name, id, skill, arguments: args }: ProposedCall, run_id: string | null): Buffer {
  const fields = { tool_name: name, arguments: args, skill_name: skill || null, call_id: id, run_id }
  const body = Buffer.from(JSON.stringify(fields))
  if (body.length <= MAX_BODY_BYTES) return body
  throw new Refusal('invalid_request', 'a call is larger than the limit of 1 MiB')
}

/** Puts the calls of a reply to the gate: of one that has just come from the model, or of one that is kept. */
export async function release(
  exchange: RelayExchange,
  source: { keptId: string } | { requestHash: string; fresh: KeptReply },
): Promise<Result> {
  const { services, out, agent, upstream, runId } = exchange
  const { store } = services
  let keptId = 'keptId' in source ? source.keptId : undefined
  let current = 'fresh' in source ? source.fresh : undefined
  let stopPinging: (() => void) | undefined

  async function attemptFresh(requestHash: string, fresh: KeptReply, propose: Propose): Promise<Settlement> {
    out.signal.throwIfAborted()
    const settlement = await propose(fresh.calls)
    if (settlement.status !== 'held') return settlement
    keptId = await keep(store, requestHash, { ...fresh, calls: settlement.calls }).catch(async (error) => {
      for (const id of settlement.pendingIds) await services.gate.withdraw(agent, id)
      throw error
    })
    return settlement
  }

  const attemptKept = (id: string, propose: Propose): Promise<Settlement> =>
    withLease(store, id, out.signal, async ({ kept, approvalIds: earlierIds, wasSent }) => {
      if (!kept) return endingOf(exchange, earlierIds, wasSent)
      current = kept
      // A claim spends the approvals, so there must be room for the reply, and the agent must still have this upstream.
      countReply(exchange, sizeOf(kept.reply))
      await services.upstreams.findFor(agent, upstream.name)
      const settlement = await propose(kept.calls)
      const { status, calls } = settlement
      if (status === 'held') {
        const approvalIds = [...new Set([...earlierIds, ...approvalIdsOf(calls)])]
        if (approvalIds.length > earlierIds.length) await putBack(store, id, { ...kept, calls }, approvalIds)
        return settlement
      }
      const isFirst = await erase(store.db, id, status === 'run' ? 'sent' : 'refused')
      return isFirst || status === 'refused' ? settlement : endingOf(exchange, earlierIds, true)
    })

  const settlement = await settle(services, agent, [], {
    signal: out.signal,
    waitMs: upstream.wait_seconds * 1000,
    bodyOf: (call) => bodyOf(call, runId),
    // Each attempt reads its calls from the reply, which a racing request may have changed.
    async attempt(_calls, propose) {
      const result = await ('fresh' in source && !keptId
        ? attemptFresh(source.requestHash, source.fresh, propose)
        : attemptKept(String(keptId), propose))
      if (result.status === 'held' && current?.reply.isStream) stopPinging ??= keepAlive(exchange)
      return result
    },
  }).finally(() => stopPinging?.())

  if (settlement.status !== 'run') return errorOf(settlement)
  if (!current) throw new TypeError('calls may run, but no reply was read')
  const { reply } = current
  const calls = settlement.calls.filter(({ isChanged }) => isChanged)
  if (calls.length === 0) return current
  const parts = await rewriteOnAnyThread({ reply, calls }, loadOf(exchange, workOf(reply)))
  return { ...current, reply: { ...reply, packed: [], parts } }
}

function errorOf({ status, calls, answer }: Extract<Settlement, { answer: unknown }>): ErrorAnswer {
  const { error } = answer
  if (status === 'refused') return error.code === 'invalid_request' ? unreadableReply(error.message) : answer
  return {
    ...answer,
    error: { ...error, metadata: { ...error.metadata, approval_ids: approvalIdsOf(calls) } },
  }
}

/** The answer for a reply that is no longer kept. */
async function endingOf(
  { services }: RelayExchange,
  approvalIds: string[],
  wasSent: boolean,
): Promise<Settlement> {
  const approvals = await latestApprovals(services.findApproval, approvalIds)
  const [ended] = ['rejected', 'expired', 'cancelled'].flatMap((end) =>
    approvals.filter(({ state }) => state === end),
  )
  if (wasSent || !ended) {
    const message = 'this reply was already sent, and a held reply is sent only once'
    return {
      status: 'refused',
      calls: [],
      answer: { approval_id: approvalIds[0], error: { code: 'firewall_already_used', message } },
    }
  }
  const { id, state, bound } = ended
  const reason = state === 'expired' ? null : ended.reason
  const message = `tool "${bound.tool_name}" blocked: approval ${id} is ${state}${reason ? `: ${reason}` : ''}`
  return {
    status: 'refused',
    calls: [],
    answer: blocked(message, { reason_code: `approval_${state}`, approval_id: id, reason }),
  }
}
