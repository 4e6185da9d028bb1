// Read, decide, write: one transaction for a batch of one workspace's calls, under their agents' locks.
import { type Store, transaction } from '../db/store.js'
import type { EvaluateAnswer } from '../protocol/call.js'
import type { Refusal } from '../protocol/errors.js'
import { newId } from '../protocol/ids.js'
import { type Agent, readKeys, unauthorized } from '../workspaces/keyring.js'
import { readCounters } from './counters.js'
import { decide } from './decide.js'
import type { Effect } from './effects.js'
import { lockApprovalsOf, type Submission } from './facts.js'
import { type HistoryIds, readHistories } from './history.js'
import { lockAgents } from './locks.js'
import { lockStandings } from './standing.js'
import { DeadlinePassed, writeEffects } from './write.js'

export interface KeyedSubmission extends Submission {
  agent: Agent
}

/** The facts changed under the call, so it must be sent through again, ruled by this version of the policy. */
export interface Retry {
  retryUnder: number
}

type Result = EvaluateAnswer | Refusal | Retry

/** Answers each submission, in order. A refusal is a value, so that it spares the rest of the batch. */
export async function decideUnderLock(
  store: Store,
  batch: [KeyedSubmission, ...KeyedSubmission[]],
): Promise<Result[]> {
  try {
    return await transaction(store, (tx) => decideBatch(tx, batch))
  } catch (error) {
    if (error instanceof DeadlinePassed)
      return batch.map(({ ruling }) => ({ retryUnder: ruling.policyVersion }))
    throw error
  }
}

async function decideBatch(tx: Store, batch: [KeyedSubmission, ...KeyedSubmission[]]): Promise<Result[]> {
  // This is one round trip. A transaction's statements run in the order sent, so all is read under the locks.
  const [, keys, histories, counters] = await Promise.all([
    lockAgents(
      tx.db,
      batch[0].call.workspaceId,
      batch.map(({ call }) => call.agent),
    ),
    // The key and the policy version are read afresh, because holds and claims never trust a cache.
    readKeys(
      tx.db,
      batch.map(({ agent }) => agent.tokenHash),
    ),
    readHistories(tx.db, batch),
    readCounters(tx.db, batch),
  ])
  const approvalsOf = await lockApprovalsOf(tx.db, batch, histories)
  const standings = await lockStandings(tx.db, batch)

  const effects: Effect[] = []
  const changedCalls = new Set<string>()
  const results = batch.map((submission, index): Result => {
    const { call, ruling } = submission
    const key = keys[index]
    if (!key) return unauthorized()
    const known = approvalsOf(submission, histories[index] as HistoryIds)
    const isOutdated =
      key.policyVersion !== ruling.policyVersion ||
      changedCalls.has(call.callHash) ||
      (typeof known.presented === 'object' && changedCalls.has(known.presented.callHash))
    if (isOutdated) return { retryUnder: key.policyVersion }

    const decision = decide(call, ruling, {
      newId: newId(),
      standing: standings.of(call),
      ...known,
      ...counters.of(submission),
    })
    for (const effect of decision.effects) {
      effects.push(effect)
      counters.count(effect)
      standings.count(effect)
      if ('approval' in effect) changedCalls.add(effect.approval.callHash)
    }
    return decision.answer
  })
  await writeEffects(tx, effects)
  return results
}
