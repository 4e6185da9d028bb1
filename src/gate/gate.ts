// One call, from request to answer. No answer leaves before its event is committed.
import { lockOwnApproval } from '../approvals/approval.js'
import { cancel } from '../approvals/transitions.js'
import type { Signer } from '../audit/signer.js'
import { batched } from '../db/batch.js'
import { type Store, transaction } from '../db/store.js'
import { agentActor } from '../events/append.js'
import type { EvaluateAnswer } from '../protocol/call.js'
import { Refusal } from '../protocol/errors.js'
import { newId } from '../protocol/ids.js'
import type { Agent } from '../workspaces/keyring.js'
import { cachePolicyVersions } from '../workspaces/policies.js'
import { type Call, type RuledCall, readCall } from './call.js'
import { type Decision, decide } from './decide.js'
import { noFacts } from './facts.js'
import { readHistories } from './history.js'
import { decideUnderLock, type KeyedSubmission } from './locked.js'
import { receiptFor } from './receipt.js'
import { writeEffects } from './write.js'

/** A larger call is committed alone, so that the small ones of its workspace do not wait for its bytes. */
const MAX_SHARED_BYTES = 64 * 1024

export interface Gate {
  /** `body` is the JSON of an evaluation, and `approvalId` its approval header. Throws a `Refusal`. */
  evaluate: (agent: Agent, body: Uint8Array, approvalId?: string) => Promise<EvaluateAnswer>
  /** Like `evaluate`, and an answer that lets the call run has a receipt. */
  evaluateWithReceipt: Gate['evaluate']
  /** Cancels the agent's own approval, if it is open. */
  withdraw: (agent: Agent, approvalId: string) => Promise<void>
}

export function createGate(store: Store, signer: Signer): Gate {
  const policyOf = cachePolicyVersions(store.db)

  const underLock = (maxBatch?: number) =>
    batched((batch: [KeyedSubmission, ...KeyedSubmission[]]) => decideUnderLock(store, batch), {
      keyOf: ({ call }) => call.workspaceId,
      maxBatch,
    })
  const [together, alone] = [underLock(), underLock(1)]

  /** Commits the decisions whose calls have no history after all, and says which those were. */
  const commitIfNew = batched(async (batch: (RuledCall & Decision)[]) => {
    const isNew = (await readHistories(store.db, batch)).map((ids) => !Object.values(ids).some(Boolean))
    await writeEffects(
      store,
      batch.flatMap(({ effects }, index) => (isNew[index] ? effects : [])),
    )
    return isNew
  })

  /** Most calls are new, and their only effect is an event. Those need no lock and no transaction. */
  async function answerWithoutLock({ call, ruling }: RuledCall): Promise<Decision['answer'] | undefined> {
    const { answer, effects } = decide(call, ruling, noFacts(newId()))
    if (effects.some(({ type }) => type !== 'log')) return undefined
    return (await commitIfNew({ call, ruling, answer, effects })) ? answer : undefined
  }

  async function submit(
    agent: Agent,
    body: Uint8Array,
    approvalId?: string,
  ): Promise<{ call: Call; answer: EvaluateAnswer }> {
    const policy = await policyOf(agent.workspaceId, agent.policyVersion)
    const { call, ruling } = await readCall({ agent, body, policy })
    const queue = body.length > MAX_SHARED_BYTES ? alone : together
    const outright = approvalId === undefined ? await answerWithoutLock({ call, ruling }) : undefined
    for (;;) {
      const result = outright ?? (await queue({ agent, call, ruling, approvalId }))
      if (result instanceof Refusal) throw result
      if (!('retryUnder' in result)) return { call, answer: result }
      if (result.retryUnder !== agent.policyVersion) {
        return submit({ ...agent, policyVersion: result.retryUnder }, body, approvalId)
      }
    }
  }

  return {
    evaluate: async (agent, body, approvalId) => (await submit(agent, body, approvalId)).answer,
    async evaluateWithReceipt(agent, body, approvalId) {
      const { call, answer } = await submit(agent, body, approvalId)
      return 'error' in answer
        ? answer
        : { ...answer, receipt: await receiptFor(store.db, signer, call, answer) }
    },
    withdraw: (agent, approvalId) =>
      transaction(store, async (tx) => {
        const approval = await lockOwnApproval(tx.db, agent, approvalId)
        if (approval) await cancel(tx, [approval.id], 'withdrawn', agentActor(agent.name))
      }),
  }
}
