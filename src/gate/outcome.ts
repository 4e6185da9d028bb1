import { and, eq } from 'drizzle-orm'
import { lockOwnApproval } from '../approvals/approval.js'
import { report } from '../approvals/transitions.js'
import { events } from '../db/schema/events.js'
import { type Store, transaction } from '../db/store.js'
import { parseStored } from '../db/stored.js'
import { agentActor, appendEvents, copyContext } from '../events/append.js'
import { eventsOfCalls } from '../events/list.js'
import { letsRun } from '../policy/ruling.js'
import { argumentsCopy } from '../policy/secrets/copy.js'
import { DEFAULT_WORD_MASKS, maskWords } from '../policy/secrets/words.js'
import { type Outcome, type OutcomeRequest, outcome as outcomeSchema } from '../protocol/call.js'
import { Refusal } from '../protocol/errors.js'
import { ID_PATTERN } from '../protocol/ids.js'
import { threaded } from '../threads/pool.js'
import type { Agent } from '../workspaces/keyring.js'

const neverRan = (): Refusal =>
  new Refusal('not_found', 'no call of this agent was let through under that id')

const maskOnAnyThread = threaded('policy/secrets/words.js', maskWords)

/** Masks a summary as the call's own words were. Once retention has erased the call, the default detectors remain. */
async function maskSummary({ db, cipher }: Store, agent: Agent, id: string, text: string): Promise<string> {
  const [event] = await db
    .select({ sealed: events.sealedCopy })
    .from(events)
    .where(and(eq(events.workspaceId, agent.workspaceId), eq(events.call, id), eq(events.type, 'evaluated')))
  const copy = event?.sealed ? parseStored(argumentsCopy, cipher.open(event.sealed, copyContext(id))) : null
  return maskOnAnyThread(
    { text, masks: copy?.wordMasks ?? DEFAULT_WORD_MASKS },
    { owner: agent.tokenHash, size: text.length },
  )
}

/** Records how a call went, and returns the outcome that stands: the first one reported. */
export async function reportOutcome(store: Store, agent: Agent, request: OutcomeRequest): Promise<Outcome> {
  const { id, status, summary: sent = null } = request
  const { workspaceId, name } = agent
  if (!ID_PATTERN.test(id)) throw neverRan()
  const summary = sent && (await maskSummary(store, agent, id, sent))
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
