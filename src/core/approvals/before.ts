// What came before a held call: how its agent's calls were decided lately.
import { and, desc, eq, gt, inArray, lt, sql } from 'drizzle-orm'
import { approvals } from '../../platform/db/schema/approvals.js'
import type { Db } from '../../platform/db/store.js'
import type { Before } from '../../protocol/schemas/approval.js'
import type { Approval } from './approval.js'

/** Only this many of the workspace's latest approvals are read, so a card costs the same in a busy one. */
const MAX_READ = 2000

export async function readBefore(
  db: Db,
  { workspaceId, seq, agent, bound, ruling }: Approval,
): Promise<Before> {
  const { state, rule, tool, decidedAt, decidedBy, reason, coveredBy } = approvals
  const latest = db
    .select({ agent: approvals.agent, state, rule, tool, decidedAt, decidedBy, reason, coveredBy })
    .from(approvals)
    .where(and(eq(approvals.workspaceId, workspaceId), lt(approvals.seq, seq)))
    .orderBy(desc(approvals.seq))
    .limit(MAX_READ)
    .as('latest')
  const within = (period: string) =>
    and(eq(latest.agent, agent), gt(latest.decidedAt, sql`now() - ${period}::interval`))
  const count = (states: Approval['state'][]) =>
    sql`count(*) filter (where ${inArray(latest.state, states)})`.mapWith(Number)
  const [[counts], [rejected]] = await Promise.all([
    db
      .select({
        // An approval that expired or was cancelled has a time of decision only if it had been approved.
        approved: count(['approved', 'expired', 'cancelled']),
        changed: count(['amended']),
        rejected: count(['rejected']),
      })
      .from(latest)
      .where(and(within('7 days'), eq(latest.rule, ruling.label), sql`${latest.coveredBy} is null`)),
    db
      .select({ at: latest.decidedAt, by: latest.decidedBy, reason: latest.reason })
      .from(latest)
      .where(and(within('1 hour'), eq(latest.tool, bound.tool_name), eq(latest.state, 'rejected')))
      .orderBy(desc(latest.decidedAt))
      .limit(1),
  ])
  return {
    ...(counts ?? { approved: 0, changed: 0, rejected: 0 }),
    rejection: rejected?.at
      ? { at: rejected.at.toISOString(), by: rejected.by ?? '', reason: rejected.reason }
      : null,
  }
}
