import { and, eq, gte, inArray, isNotNull, isNull, lt, type SQL, sql } from 'drizzle-orm'
import { approvals } from '../../../platform/db/schema/approvals.js'
import type { ApprovalsQuery } from '../../../protocol/schemas/approval-list.js'
import { slackUserId } from '../../../protocol/schemas/fields.js'
import { slackActor } from '../../log/append.js'

function inState({ state, unreported }: ApprovalsQuery): SQL | undefined {
  if (unreported) return and(isNotNull(approvals.claimedAt), isNull(approvals.outcomeStatus))
  if (state === 'all') return undefined
  if (state === 'rejected') return inArray(approvals.state, ['rejected', 'amended'])
  return state === 'settled' ? isNotNull(approvals.settledAt) : eq(approvals.state, state)
}

/** Leaves out calls that a standing approval covered: they carry a copy of its votes, but nobody approved them. */
function approvedBy(name: string): SQL | undefined {
  const actor = slackUserId.safeParse(name).success ? slackActor(name) : name
  const vote = `"actor":${JSON.stringify(actor)}`
  return and(isNull(approvals.coveredBy), sql`strpos(${approvals.votes}, ${vote}) > 0`)
}

/** The filters that the database can apply by itself, which is all of them but `q`. */
export function filtersOf(workspaceId: string, query: ApprovalsQuery): SQL {
  const { agent, tool, run_id, risk, approved_by, since, until } = query
  return sql`${and(
    eq(approvals.workspaceId, workspaceId),
    inState(query),
    agent ? eq(approvals.agent, agent) : undefined,
    tool ? eq(approvals.tool, tool) : undefined,
    run_id ? eq(approvals.runId, run_id) : undefined,
    risk && eq(approvals.risk, risk),
    approved_by ? approvedBy(approved_by) : undefined,
    since && gte(approvals.createdAt, since),
    until && lt(approvals.createdAt, until),
  )}`
}
