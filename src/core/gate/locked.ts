// Read, decide, write: one transaction for a batch of one workspace's calls, under their agents' locks.
import { type Store, transaction } from '../../platform/db/store.js'
import { Refusal } from '../../protocol/errors.js'
import { newId } from '../../protocol/ids.js'
import type { EvaluateAnswer } from '../../protocol/schemas/call.js'
import { type Agent, readKeys, unauthorized } from '../workspaces/keyring.js'
import { decide } from './decide.js'
import type { Effect } from './effects.js'
import { readRunCosts } from './facts/costs.js'
import { readCounters } from './facts/counters.js'
import { lockApprovalsOf, type Submission } from './facts/facts.js'
import { type HistoryIds, readHistories } from './facts/history.js'
import { lockAgents } from './facts/locks.js'
import { lockStandings } from './facts/standing.js'
import { DeadlinePassed, writeEffects } from './write.js'

export interface KeyedSubmission extends Submission {
  agent: Agent
}

/** The facts changed under the call, so it must be sent through again, ruled by this version of the policy. */
export interface Retry {
  retryUnder: number
}

type Result = EvaluateAnswer | Refusal | Retry

type Batch = [KeyedSubmission, ...KeyedSubmission[]]

interface Judged {
  answer: Result
  effects: Effect[]
}

/** Answers each submission, in order. A refusal is a value, so that it spares the rest of the batch. */
export function decideEach(store: Store, batch: Batch): Promise<Result[]> {
  return commit(store, batch, (judged) => judged)
}

/**
 * Lets one agent's calls run only if all of them may. Otherwise only those that stand most in the way are
 * answered, and the others leave no trace: nothing is claimed or spent, and no card is posted in vain.
 */
export function decideAllOrNone(store: Store, batch: Batch): Promise<(Result | null)[]> {
  return commit(store, batch, (judged) => {
    const worst = Math.max(...judged.map(({ answer }) => severityOf(answer)))
    return judged.map((each) => (severityOf(each.answer) === worst ? each : { answer: null, effects: [] }))
  })
}

function severityOf(answer: Result): number {
  if ('retryUnder' in answer) return 5
  if (answer instanceof Refusal) return 4
  if (!('error' in answer)) return 0
  return {
    firewall_approval_pending: 1,
    firewall_sanitized: 2,
    firewall_blocked: 3,
    firewall_already_used: 3,
  }[answer.error.code]
}

async function commit<Answer>(
  store: Store,
  batch: Batch,
  choose: (judged: Judged[]) => { answer: Answer; effects: Effect[] }[],
): Promise<(Answer | Retry)[]> {
  try {
    return await transaction(store, async (tx) => {
      const chosen = choose(await judge(tx, batch))
      await writeEffects(
        tx,
        chosen.flatMap(({ effects }) => effects),
      )
      return chosen.map(({ answer }) => answer)
    })
  } catch (error) {
    if (!(error instanceof DeadlinePassed)) throw error
    return batch.map(({ ruling }) => ({ retryUnder: ruling.policyVersion }))
  }
}

async function judge(tx: Store, batch: Batch): Promise<Judged[]> {
  // This is one round trip. A transaction's statements run in the order sent, so all is read under the locks.
  const [, keys, histories, counters, costOf] = await Promise.all([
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
    readRunCosts(tx.db, batch),
  ])
  const approvalsOf = await lockApprovalsOf(tx.db, batch, histories)
  const standings = await lockStandings(tx.db, batch)

  const changedCalls = new Set<string>()
  return batch.map((submission, index): Judged => {
    const { call, ruling } = submission
    const key = keys[index]
    if (!key) return { answer: unauthorized(), effects: [] }
    const known = approvalsOf(submission, histories[index] as HistoryIds)
    const isOutdated =
      key.policyVersion !== ruling.policyVersion ||
      changedCalls.has(call.callHash) ||
      (typeof known.presented === 'object' && changedCalls.has(known.presented.callHash))
    if (isOutdated) return { answer: { retryUnder: key.policyVersion }, effects: [] }

    const decision = decide(call, ruling, {
      newId: newId(),
      standing: standings.of(call),
      runCents: costOf(call),
      ...known,
      ...counters.of(submission),
    })
    for (const effect of decision.effects) {
      counters.count(effect)
      standings.count(effect)
      if ('approval' in effect) changedCalls.add(effect.approval.callHash)
    }
    return decision
  })
}
