import { lockOwnApproval } from '../approvals/approval.js'
import { report } from '../approvals/transitions.js'
import { type Store, transaction } from '../db/store.js'
import { agentActor, appendEvents } from '../events/append.js'
import { eventsOfCalls } from '../events/list.js'
import { letsRun } from '../policy/ruling.js'
import { type Outcome, type OutcomeRequest, outcome as outcomeSchema } from '../protocol/call.js'
import { Refusal } from '../protocol/errors.js'
import { ID_PATTERN } from '../protocol/ids.js'
import type { Agent } from '../workspaces/keyring.js'

const neverRan = (): Refusal =>
  new Refusal('not_found', 'no call of this agent was let through under that id')

/** Records how a call went, and returns the outcome that stands: the first one reported. */
export async function reportOutcome(store: Store, agent: Agent, request: OutcomeRequest): Promise<Outcome> {
  const { id, status, summary = null } = request
  const { workspaceId, name } = agent
  if (!ID_PATTERN.test(id)) throw neverRan()
  return transaction(store, async (tx) => {
    const approval = await lockOwnApproval(tx.db, agent, id)
    if (approval) {
      if (!approval.claimedAt) throw neverRan()
      const outcome = { status, summary, at: new Date().toISOString() }
      await report(tx, approval, outcome)
      return approval.outcome ?? outcome
    }
    const [evaluation] = await eventsOfCalls(tx, workspaceId, 'evaluated', [id])
    if (evaluation?.agent !== name || !evaluation.verdict || !letsRun(evaluation.verdict)) throw neverRan()
    const entry = { workspaceId, call: id, agent: name, tool: evaluation.tool }
    await appendEvents(tx, [
      { ...entry, type: 'outcome', actor: agentActor(name), detail: { status, summary } },
    ])
    const [first] = await eventsOfCalls(tx, workspaceId, 'outcome', [id])
    return outcomeSchema.parse(first)
  })
}
