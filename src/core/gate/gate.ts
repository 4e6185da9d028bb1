// One call, from request to answer. No answer leaves before its event is committed.

import { batched } from '../../platform/db/batch.js'
import { type Store, transaction } from '../../platform/db/store.js'
import { Refusal } from '../../protocol/errors.js'
import { newId } from '../../protocol/ids.js'
import type { EvaluateAnswer, RefusingAnswer } from '../../protocol/schemas/call.js'
import { lockOwnApproval } from '../approvals/approval.js'
import { cancel } from '../approvals/transitions.js'
import { agentActor } from '../log/append.js'
import type { Signer } from '../log/signer.js'
import type { Agent, Keyring } from '../workspaces/keyring.js'
import { cachePolicyVersions } from '../workspaces/policies.js'
import { type Call, type RuledCall, readCall } from './call.js'
import { type Decision, decide } from './decide.js'
import { noFacts } from './facts/facts.js'
import { readHistories } from './facts/history.js'
import { decideAllOrNone, decideEach, type KeyedSubmission } from './locked.js'
import { createReportOutcome, type ReportOutcome } from './outcome.js'
import { receiptFor } from './receipt.js'
import { writeEffects } from './write.js'

/** A larger call is committed alone, so that the small ones of its workspace do not wait for its bytes. */
const MAX_SHARED_BYTES = 64 * 1024

export interface Proposal {
  body: Uint8Array
  approvalId?: string
}

export interface Gate {
  /** `body` is the JSON of an evaluation, and `approvalId` its approval header. Throws a `Refusal`. */
  evaluate: (agent: Agent, body: Uint8Array, approvalId?: string) => Promise<EvaluateAnswer>
  /** Like `evaluate`, and an answer that lets the call run has a receipt. */
  evaluateWithReceipt: Gate['evaluate']
  /**
   * Lets these different calls run only if all of them may, in one transaction. If one may not, the answers are
   * those of the blocked calls, or else of the sanitized ones, or else of the held ones; the rest get null.
   */
  evaluateTogether: (agent: Agent, calls: Proposal[]) => Promise<(EvaluateAnswer | null)[]>
  /**
   * For a call that was let through and now needs another round, as an MCP continuation does. Null unless the gate
   * refuses the call by now. That is no permit: the caller must know that the call was let through.
   */
  recheck: (agent: Agent, body: Uint8Array) => Promise<RefusingAnswer | null>
  report: ReportOutcome
  /** Cancels the agent's own approval, if it is open. */
  withdraw: (agent: Agent, approvalId: string) => Promise<void>
}

export function createGate(store: Store, keyring: Keyring, signer: Signer): Gate {
  const policyOf = cachePolicyVersions(store.db)

  const underLock = (maxBatch?: number) =>
    batched((batch: [KeyedSubmission, ...KeyedSubmission[]]) => decideEach(store, batch), {
      keyOf: ({ call }) => call.workspaceId,
      maxBatch,
    })
  const [shared, alone] = [underLock(), underLock(1)]
  const asOne = batched(
    async ([group]: [KeyedSubmission, ...KeyedSubmission[]][]) =>
      group ? [await decideAllOrNone(store, group)] : [],
    { keyOf: ([{ call }]) => call.workspaceId, maxBatch: 1 },
  )

  /** Commits the decisions whose calls have no history after all, and says which those were. */
  const commitIfNew = batched(async (batch: (RuledCall & Decision)[]) => {
    const isNew = (await readHistories(store.db, batch)).map((ids) => !Object.values(ids).some(Boolean))
    await writeEffects(
      store,
      batch.flatMap(({ effects }, index) => (isNew[index] ? effects : [])),
    )
    return isNew
  })

  /** Most calls are new, meet no cost cap, and their only effect is an event. Those need no lock and no transaction. */
  async function answerWithoutLock(
    agent: Agent,
    { call, ruling }: RuledCall,
  ): Promise<Decision['answer'] | undefined> {
    const { answer, effects } = decide(call, ruling, noFacts(newId()))
    if (ruling.caps.length || effects.some(({ type }) => type !== 'log')) return undefined
    // The key was read before the call was: a slow body or a model's long reply may lie between.
    if ((await keyring.verifyCached(agent.tokenHash)).policyVersion > ruling.policyVersion) return undefined
    return (await commitIfNew({ call, ruling, answer, effects })) ? answer : undefined
  }

  async function submit(
    agent: Agent,
    body: Uint8Array,
    approvalId?: string,
    isContinuation = false,
  ): Promise<{ call: Call; answer: EvaluateAnswer }> {
    const policy = await policyOf(agent.workspaceId, agent.policyVersion)
    const { call, ruling } = await readCall({ agent, body, policy })
    const queue = body.length > MAX_SHARED_BYTES ? alone : shared
    const outright =
      approvalId === undefined && !isContinuation
        ? await answerWithoutLock(agent, { call, ruling })
        : undefined
    for (;;) {
      const result = outright ?? (await queue({ agent, call, ruling, approvalId, isContinuation }))
      if (result instanceof Refusal) throw result
      if (!('retryUnder' in result)) return { call, answer: result }
      if (result.retryUnder !== agent.policyVersion) {
        return submit({ ...agent, policyVersion: result.retryUnder }, body, approvalId, isContinuation)
      }
    }
  }

  async function evaluateTogether(agent: Agent, proposals: Proposal[]): Promise<(EvaluateAnswer | null)[]> {
    const [lone] = proposals
    if (lone && proposals.length === 1) return [(await submit(agent, lone.body, lone.approvalId)).answer]
    const policy = await policyOf(agent.workspaceId, agent.policyVersion)
    const [first, ...others] = await Promise.all(
      proposals.map(async ({ body, approvalId }) => ({
        agent,
        approvalId,
        ...(await readCall({ agent, body, policy })),
      })),
    )
    if (!first) return []
    // The second of two equal calls would wait for the first one's commit, which would wait for it.
    if (new Set([first, ...others].map(({ call }) => call.callHash)).size < proposals.length) {
      throw new Refusal('invalid_request', 'the same call is given twice')
    }
    const answers: (EvaluateAnswer | null)[] = []
    for (const result of await asOne([first, ...others])) {
      if (result instanceof Refusal) throw result
      if (result && 'retryUnder' in result)
        return evaluateTogether({ ...agent, policyVersion: result.retryUnder }, proposals)
      answers.push(result)
    }
    return answers
  }

  return {
    evaluateTogether,
    evaluate: async (agent, body, approvalId) => (await submit(agent, body, approvalId)).answer,
    async evaluateWithReceipt(agent, body, approvalId) {
      const { call, answer } = await submit(agent, body, approvalId)
      return 'error' in answer
        ? answer
        : { ...answer, receipt: await receiptFor(store.db, signer, call, answer) }
    },
    async recheck(agent, body) {
      const { answer } = await submit(agent, body, undefined, true)
      return 'verdict' in answer && (answer.verdict === 'deny' || answer.verdict === 'sanitize')
        ? answer
        : null
    },
    report: createReportOutcome(store),
    withdraw: (agent, approvalId) =>
      transaction(store, async (tx) => {
        const approval = await lockOwnApproval(tx.db, agent, approvalId)
        if (approval) await cancel(tx, [approval.id], 'withdrawn', agentActor(agent.name))
      }),
  }
}
