import { and, eq, inArray, sql } from 'drizzle-orm'
import { batched } from '../../platform/db/batch.js'
import { events } from '../../platform/db/schema/events.js'
import { input, statement } from '../../platform/db/statement.js'
import { type Store, transaction } from '../../platform/db/store.js'
import { parseStored } from '../../platform/db/stored.js'
import { threaded } from '../../platform/threads/pool.js'
import { argumentsCopy } from '../../policy/secrets/copy.js'
import { DEFAULT_WORD_MASKS, maskWords } from '../../policy/secrets/words.js'
import { Refusal } from '../../protocol/errors.js'
import { ID_PATTERN } from '../../protocol/ids.js'
import {
  type Outcome,
  type OutcomeRequest,
  outcome as outcomeSchema,
  runVerdict,
} from '../../protocol/schemas/call.js'
import { lockOwnApproval } from '../approvals/approval.js'
import { report } from '../approvals/transitions.js'
import { agentActor, copyContext } from '../log/append.js'
import { eventsOfCalls } from '../log/list.js'
import type { Agent } from '../workspaces/keyring.js'

const neverRan = (): Refusal =>
  new Refusal('not_found', 'no call of this agent was let through under that id')

const maskOnAnyThread = threaded('maskWords', maskWords)

/** Masks a summary as the call's own words were. Once retention has erased the call, the default detectors remain. */
async function maskSummary({ db, cipher }: Store, agent: Agent, id: string, text: string): Promise<string> {
  const [event] = await db
    .select({ sealed: events.sealedCopy })
    .from(events)
    .where(and(eq(events.workspaceId, agent.workspaceId), eq(events.call, id), eq(events.type, 'evaluated')))
  const copy = event?.sealed ? parseStored(argumentsCopy, cipher.open(event.sealed, copyContext(id))) : null
  return maskOnAnyThread(
    { text, masks: copy?.wordMasks ?? DEFAULT_WORD_MASKS },
    { owner: agent.workspaceId, key: agent.tokenHash, size: text.length },
  )
}

/** Records how a call went, and resolves with the outcome that stands: the first one reported. */
export type ReportOutcome = (agent: Agent, request: OutcomeRequest) => Promise<Outcome>

interface Report {
  workspace: string
  agent: string
  actor: string
  id: string
  detail: string
}

// Most calls were never held. Their outcome is one event, which is written only if the agent's call was let through.
const logOutcomes = statement<Report[], Omit<Report, 'id' | 'actor'> & { call: string; atMs: number }>(
  'log_outcomes',
  sql`insert into events (workspace_id, type, actor, call, agent, tool, detail)
    select workspace, 'outcome', report.actor, id, report.agent, evaluation.tool, report.detail
    from json_to_recordset(${input}) as report(workspace text, agent text, actor text, id text, detail text)
    cross join lateral (select * from events where call = report.id offset 0) as evaluation
    where (evaluation.workspace_id, evaluation.agent, evaluation.type) = (workspace, report.agent, 'evaluated')
      and ${inArray(sql`evaluation.verdict`, runVerdict.options).inlineParams()}
      and not exists (select from approvals where approvals.id = report.id)
    order by id
    on conflict (call) where type = 'outcome' do nothing
    returning call, workspace_id as workspace, agent, detail, extract(epoch from at)::float8 * 1000 as "atMs"`,
)

export function createReportOutcome(store: Store): ReportOutcome {
  const logOutcome = batched(async (reports: Report[]) => {
    const logged = await logOutcomes(store.db, reports)
    return reports.map(({ id, agent, workspace, detail }) =>
      logged.find(
        (row) =>
          row.call === id && row.agent === agent && row.workspace === workspace && row.detail === detail,
      ),
    )
  })
  return async (agent, { id, status, summary: sent = null }) => {
    if (!ID_PATTERN.test(id)) throw neverRan()
    const { workspaceId: workspace, name } = agent
    const summary = sent && (await maskSummary(store, agent, id, sent))
    const detail = JSON.stringify({ status, summary })
    const logged = await logOutcome({ workspace, agent: name, actor: agentActor(name), id, detail })
    if (logged) return { status, summary, at: new Date(Math.round(logged.atMs)).toISOString() }

    return transaction(store, async (tx) => {
      const approval = await lockOwnApproval(tx.db, agent, id)
      if (approval?.claimedAt) {
        const outcome = { status, summary, at: new Date().toISOString() }
        await report(tx, approval, outcome)
        return approval.outcome ?? outcome
      }
      const [first] = await eventsOfCalls(tx, workspace, 'outcome', [id])
      if (first?.agent !== name) throw neverRan()
      return outcomeSchema.parse(first)
    })
  }
}
