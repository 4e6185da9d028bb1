import { and, eq, gte, isNotNull, isNull, lt, type SQL, sql } from 'drizzle-orm'
import { approvals } from '../../../platform/db/schema/approvals.js'
import { hasMember } from '../../../platform/db/stored-member.js'
import type { ApprovalsQuery } from '../../../protocol/schemas/approval-list.js'

function inState({ state, unreported }: ApprovalsQuery): SQL | undefined {
  if (unreported) return and(isNotNull(approvals.claimedAt), isNull(approvals.outcome))
  if (state === 'all') return undefined
  return state === 'settled' ? isNotNull(approvals.settledAt) : eq(approvals.state, state)
}

/** The filters that the database can apply by itself, which is all of them but `q`. */
export function filtersOf(workspaceId: string, query: ApprovalsQuery): SQL {
  const { agent, tool, run_id, risk, since, until } = query
  return sql`${and(
    eq(approvals.workspaceId, workspaceId),
    inState(query),
    agent ? eq(approvals.agent, agent) : undefined,
    tool ? hasMember(approvals.bound, 'tool_name', tool) : undefined,
    run_id ? hasMember(approvals.bound, 'run_id', run_id) : undefined,
    risk && hasMember(approvals.ruling, 'risk', risk),
    since && gte(approvals.createdAt, since),
    until && lt(approvals.createdAt, until),
  )}`
}
