// From a reply with calls to what its agent gets: the reply, at most once, or the reason why not.

import type { TrackedApproval } from '../../../core/approvals/read.js'
import { notFound } from '../../../protocol/errors.js'
import { APPROVAL_HEADER } from '../../../protocol/http.js'
import { headerOf } from '../../http/route.js'
import { type Exchange, keepAlive } from '../exchange.js'
import { FORMATS } from '../formats/formats.js'
import { lengthOf, rewrite } from '../reading/tasks.js'
import { approvalIdsOf, blocked, type Judgement, judge, type Stop } from './judge.js'
import { erase, findKept, type KeptReply, keep, latestApprovals, lease, putBack } from './kept.js'

export type Result =
  | { status: 'run'; released: KeptReply }
  | { status: 'held'; answer: Stop; pendingIds: string[]; isStream: boolean }
  | { status: 'refused'; answer: Stop }

const isOwn = ({ agent }: Exchange, approval: TrackedApproval): boolean =>
  approval.workspaceId === agent.workspaceId && approval.agent === agent.name

/** The kept reply that this request asks for again, if there is one. */
export async function findEarlier(exchange: Exchange, requestHash: string): Promise<string | undefined> {
  const { services, request, upstream } = exchange
  const presented = headerOf(request, APPROVAL_HEADER)
  if (presented) {
    let approval = await services.findApproval(presented)
    if (!approval || !isOwn(exchange, approval)) throw notFound('approval')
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

/** For a reply that has just come from the model. */
export async function gateReply(exchange: Exchange, requestHash: string, fresh: KeptReply): Promise<Result> {
  if (fresh.calls.length === 0) return { status: 'run', released: fresh }
  exchange.out.signal.throwIfAborted()
  const judgement = await judge(exchange, fresh.calls)
  const result = await resultOf(exchange, fresh, judgement)
  if (result.status !== 'held') return result
  const id = await keep(exchange.services.store, requestHash, { ...fresh, calls: judgement.calls }).catch(
    async (error) => {
      await withdraw(exchange, result.pendingIds)
      throw error
    },
  )
  return waitOut(exchange, id, result)
}

export async function resumeReply(exchange: Exchange, id: string): Promise<Result> {
  return waitOut(exchange, id, await attempt(exchange, id))
}

async function withdraw({ services, agent }: Exchange, approvalIds: string[]): Promise<void> {
  for (const id of approvalIds) await services.gate.withdraw(agent, id)
}

async function resultOf(exchange: Exchange, kept: KeptReply, judgement: Judgement): Promise<Result> {
  const { reply } = kept
  switch (judgement.status) {
    case 'held':
      return { ...judgement, isStream: reply.isStream }
    case 'refused':
      await withdraw(exchange, approvalIdsOf(judgement.calls))
      return judgement
    case 'run': {
      const calls = judgement.calls.filter(({ isChanged }) => isChanged)
      const parts = calls.length
        ? await rewrite({ reply, calls }, exchange.agent, lengthOf(reply))
        : reply.parts
      return { status: 'run', released: { ...kept, reply: { ...reply, parts } } }
    }
  }
}

/** Puts a kept reply's calls to the gate once more. */
async function attempt(exchange: Exchange, id: string): Promise<Result> {
  const { services, out, agent, upstream } = exchange
  const { store } = services
  const leased = await lease(store, id, out.signal)
  if (!leased.kept) return endingOf(exchange, leased.approvalIds, leased.wasSent)
  const { kept } = leased
  try {
    // A claim spends the approvals, so the agent must still be there, and still be allowed this upstream.
    await services.upstreams.findFor(agent, upstream.name)
    out.signal.throwIfAborted()
    const judgement = await judge(exchange, kept.calls)
    const result = await resultOf(exchange, kept, judgement)
    if (result.status === 'held') {
      const { calls } = judgement
      const approvalIds = [...new Set([...leased.approvalIds, ...approvalIdsOf(calls)])]
      const isChanged = approvalIds.length > leased.approvalIds.length
      await putBack(store, id, isChanged ? { kept: { ...kept, calls }, approvalIds } : undefined)
      return result
    }
    const isFirst = await erase(store.db, id, result.status === 'run' ? 'sent' : 'refused')
    return isFirst || result.status === 'refused' ? result : endingOf(exchange, leased.approvalIds, true)
  } catch (error) {
    await putBack(store, id)
    throw error
  }
}

/** The answer for a reply that is no longer kept. */
async function endingOf({ services }: Exchange, approvalIds: string[], wasSent: boolean): Promise<Result> {
  const approvals = await latestApprovals(services.findApproval, approvalIds)
  const [ended] = ['rejected', 'expired', 'cancelled'].flatMap((end) =>
    approvals.filter(({ state }) => state === end),
  )
  if (wasSent || !ended) {
    const message = 'this reply was already sent, and a held reply is sent only once'
    return {
      status: 'refused',
      answer: { approval_id: approvalIds[0], error: { code: 'firewall_already_used', message } },
    }
  }
  const { id, state, bound } = ended
  const reason = state === 'expired' ? null : ended.reason
  const message = `tool "${bound.tool_name}" blocked: approval ${id} is ${state}${reason ? `: ${reason}` : ''}`
  return {
    status: 'refused',
    answer: blocked(message, { reason_code: `approval_${state}`, approval_id: id, reason }),
  }
}

/** Tries again after each decision, for as long as the upstream lets a hold wait. */
async function waitOut(exchange: Exchange, id: string, first: Result): Promise<Result> {
  const { upstream, endpoint } = exchange
  if (first.status !== 'held' || upstream.wait_seconds === 0) return first
  const endsAt = performance.now() + upstream.wait_seconds * 1000
  const stopPinging = first.isStream ? keepAlive(exchange, FORMATS[endpoint.format].ping) : undefined
  try {
    let result: Result = first
    while (result.status === 'held' && (await awaitDecision(exchange, result.pendingIds, endsAt))) {
      result = await attempt(exchange, id)
    }
    return result
  } finally {
    stopPinging?.()
  }
}

/** False if the time ran out, the agent left or the server is stopping. It holds no database connection. */
async function awaitDecision(exchange: Exchange, ids: string[], endsAt: number): Promise<boolean> {
  const { services, agent, out } = exchange
  const releases: (() => void)[] = []
  const releaseAll = (): void => releases.forEach((release) => void release())
  out.signal.throwIfAborted()
  out.signal.addEventListener('abort', releaseAll)
  const polls = ids.map((id) =>
    services.watcher.poll({
      id,
      waitSeconds: Math.max(0, endsAt - performance.now()) / 1000,
      keyId: agent.tokenHash,
      owns: (approval) => isOwn(exchange, approval),
      onGone: (release) => releases.push(release),
    }),
  )
  try {
    return (await Promise.race(polls))?.state !== 'pending'
  } finally {
    out.signal.removeEventListener('abort', releaseAll)
    releaseAll()
  }
}
