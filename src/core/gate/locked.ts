// Read, judge, write: one transaction for a batch of one workspace's groups of calls, under their agents' locks.
import { type Store, transaction } from '../../platform/db/store.js'
import { Refusal } from '../../protocol/errors.js'
import { newId } from '../../protocol/ids.js'
import type { EvaluateAnswer } from '../../protocol/schemas/call.js'
import { type Agent, readKeys, unauthorized } from '../workspaces/keyring.js'
import type { Effect } from './effects.js'
import { readRunCosts } from './facts/costs.js'
import { locksOf, readCounters } from './facts/counters.js'
import { type KnownApproval, lockApprovalsOf, type Submission } from './facts/facts.js'
import { type HistoryIds, readHistories } from './facts/history.js'
import { tryLocks } from './facts/locks.js'
import { readStandings } from './facts/standing.js'
import { type Judgement, judge } from './judge.js'
import { FactsChanged, writeEffects } from './write.js'

/** One agent's calls, which run only if all of them may. Most groups have one call. */
export interface Group {
  agent: Agent
  submissions: Submission[]
}

export type GroupResult =
  /** Null for a call that was not judged, because another of the group stood in its way. */
  | { answers: (EvaluateAnswer | null)[] }
  | { refusal: Refusal }
  /** The calls must be ruled on again, by this version of the policy. */
  | { policyVersion: number }
  /** The group must be sent through again once the facts of these approvals, one for each call, have been checked. */
  | { toLookUp: (KnownApproval | undefined)[] }
  /** The group must be sent through again: `next` as soon as this batch is committed, and `later` after a pause. */
  | { retry: 'next' | 'later' }

/** Answers each group, in order. A refusal is a value, so that it spares the rest of the batch. */
export async function judgeGroups(store: Store, groups: [Group, ...Group[]]): Promise<GroupResult[]> {
  try {
    return await transaction(store, async (tx) => {
      const unwritten: Effect[] = []
      const judgeGroup = await readFacts(tx, groups)
      const results = groups.map((group, index) => judgeGroup(group, index, unwritten))
      await writeEffects(tx, unwritten)
      return results
    })
  } catch (error) {
    if (!(error instanceof FactsChanged)) throw error
    return groups.map(() => ({ retry: 'later' }))
  }
}

/** Judges one group, and adds its effects to those of the groups before it. */
type JudgeGroup = (group: Group, index: number, unwritten: Effect[]) => GroupResult

async function readFacts(tx: Store, groups: [Group, ...Group[]]): Promise<JudgeGroup> {
  const { workspaceId } = groups[0].agent
  const all = groups.flatMap(({ submissions }) => submissions)
  // This is one round trip. A transaction's statements run in the order sent, so all is read under the locks.
  const [busy, keys, histories, countersOf, costOf] = await Promise.all([
    tryLocks(tx.db, workspaceId, all.flatMap(locksOf)),
    // The key and the policy version are read afresh, because holds and claims never trust a cache.
    readKeys(
      tx.db,
      groups.map(({ agent }) => agent.tokenHash),
    ),
    readHistories(tx.db, all),
    readCounters(tx.db, all),
    readRunCosts(tx.db, all),
  ])
  const isBusy = (submission: Submission): boolean =>
    busy.size > 0 && locksOf(submission).some((name) => busy.has(name))
  const ownHistories = all
    .map((each, index) => [each, histories[index] as HistoryIds] as const)
    .filter(([each]) => !isBusy(each))
  const [approvalsOf, standingOf] = await Promise.all([
    lockApprovalsOf(tx, workspaceId, new Map(ownHistories)),
    readStandings(tx.db, all),
  ])

  return ({ agent, submissions }, index, unwritten) => {
    const key = keys[index]
    if (!key) return { refusal: unauthorized() }
    if (key.policyVersion !== agent.policyVersion) return { policyVersion: key.policyVersion }
    if (submissions.some(isBusy)) return { retry: 'later' }
    const judgements: Judgement[] = []
    for (const submission of submissions) {
      const { call, ruling } = submission
      const known = approvalsOf(submission)
      if (known === 'busy') return { retry: 'later' }
      const hashes = [call.callHash, typeof known.presented === 'object' && known.presented.callHash]
      const changesIt = (effect: Effect): boolean =>
        'approval' in effect && hashes.includes(effect.approval.callHash)
      if (unwritten.some(changesIt)) return { retry: 'next' }
      const own = judgements.flatMap(({ effects }) => effects)
      if (own.some(changesIt))
        return { refusal: new Refusal('invalid_request', 'two of these calls depend on one approval') }
      const before = own.length ? [...unwritten, ...own] : unwritten
      const facts = {
        newId: newId(),
        stop: key.stop,
        factsHold: submission.factsHold,
        standing: standingOf(call, before),
        runCents: costOf(call),
        ...known,
        ...countersOf(submission, before),
      }
      judgements.push(judge(call, ruling, facts))
    }
    return conclude(judgements, unwritten)
  }
}

const SEVERITY = {
  firewall_approval_pending: 1,
  firewall_sanitized: 2,
  firewall_blocked: 3,
  firewall_already_used: 3,
}

/**
 * Unless every call of a group may run, only those that stand most in the way are answered. The others leave no
 * trace: nothing is claimed or spent, and no card is posted in vain.
 */
function conclude(judgements: Judgement[], unwritten: Effect[]): GroupResult {
  const severityOf = (answer: EvaluateAnswer): number => ('error' in answer ? SEVERITY[answer.error.code] : 0)
  const toLookUp = judgements.map((judgement) => judgement.toLookUp)
  if (toLookUp.some(Boolean)) return { toLookUp }
  const answers: EvaluateAnswer[] = []
  for (const { answer } of judgements) {
    if (answer instanceof Refusal) return { refusal: answer }
    answers.push(answer)
  }
  const worst = Math.max(...answers.map(severityOf))
  const kept = answers.map((answer) => (severityOf(answer) === worst ? answer : null))
  unwritten.push(...judgements.flatMap(({ effects }, index) => (kept[index] ? effects : [])))
  return { answers: kept }
}
