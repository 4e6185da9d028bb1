// One call, from request to answer. No answer leaves before its event is committed.
import { cancel } from '../approvals/transitions.js'
import { batched } from '../db/batch.js'
import { type Store, transaction } from '../db/store.js'
import { agentActor, appendEvents, type NewEvent } from '../events/append.js'
import { limitOf, ruleOn } from '../policy/ruling.js'
import type { EvaluateAnswer, EvaluateRequest } from '../protocol/call.js'
import { Refusal } from '../protocol/errors.js'
import { newId } from '../protocol/ids.js'
import type { Principal } from '../workspaces/keyring.js'
import { createCompiledPolicies } from '../workspaces/policies.js'
import { denied, evaluatedEvent, run } from './answers.js'
import { type Call, callOf } from './call.js'
import { type History, type Ruled, withHistory } from './history.js'
import { type Proposal, propose } from './propose.js'
import { lockOwnApproval, resubmit } from './resubmit.js'
import { takeTurn } from './turn.js'

export interface Gate {
  evaluate: (agent: Principal, request: EvaluateRequest, approvalId?: string) => Promise<EvaluateAnswer>
  /** Cancels the agent's own approval, if it is open. */
  withdraw: (agent: Principal, approvalId: string) => Promise<void>
}

export function createGate(store: Store): Gate {
  const policies = createCompiledPolicies()

  const proposeInTurn = batched(
    (batch: [Proposal & { agent: Principal }, ...Proposal[]]) =>
      takeTurn(store, policies, batch[0].agent, (turn) => propose(turn, batch)),
    ({ agent }) => agent.tokenHash,
  )

  /** Logs the calls that no approval bears on, and says which those were. */
  const logIfUnrelated = batched(async (batch: (Ruled & { event: NewEvent })[]) => {
    const unrelated = (await withHistory(store.db, batch)).map(({ call, history }) => !bearsOn(history, call))
    await appendEvents(
      store,
      batch.filter((_, place) => unrelated[place]).map(({ event }) => event),
    )
    return unrelated
  })

  /** Most calls are allowed or denied outright. They need no lock, only their event. */
  async function answerOutright(agent: Principal, call: Call): Promise<EvaluateAnswer | undefined> {
    const version = agent.policyVersion
    const policy = await policies(store.db, agent.workspaceId, version)
    const ruling = ruleOn(policy, call)
    const { verdict } = ruling
    if (verdict === 'pending_approval' || verdict === 'notify' || limitOf(ruling)) return undefined
    const id = newId()
    const event = evaluatedEvent(call, id, ruling, { policy, version })
    if (!(await logIfUnrelated({ call, ruling, event }))) return undefined
    return verdict === 'deny' ? denied(call, id, ruling) : run(verdict, id, version)
  }

  return {
    async evaluate(agent, request, approvalId) {
      const call = callOf(agent, request)
      const answer =
        approvalId === undefined
          ? ((await answerOutright(agent, call)) ?? (await proposeInTurn({ agent, call, isReplay: false })))
          : await takeTurn(store, policies, agent, (turn) => resubmit(turn, call, approvalId))
      if (answer instanceof Refusal) throw answer
      return answer
    },
    withdraw: (agent, approvalId) =>
      transaction(store, async (tx) => {
        const approval = await lockOwnApproval(tx.db, agent, approvalId)
        if (approval) await cancel(tx, [approval.id], 'withdrawn', agentActor(agent.name))
      }),
  }
}

function bearsOn({ open, claimed, rejected }: History, call: Call): boolean {
  return open !== null || rejected !== null || (claimed !== null && call.bound.call_id !== null)
}
