// What came before a held call: how its agent's calls were decided lately.

import { and, desc, eq, gt, inArray, isNull, lt, sql } from 'drizzle-orm'
import { approvals } from '../../platform/db/schema/approvals.js'
import { events } from '../../platform/db/schema/events.js'
import type { Db } from '../../platform/db/store.js'
import type { Before } from '../../protocol/schemas/approval.js'
import type { Approval } from './approval.js'

/** Only this many recent approvals or events are read, so that a card is no slower in a busy workspace. */
const MAX_READ = 2000

const MAX_RUN_CALLS = 10

async function readRun(db: Db, { id, workspaceId, agent, bound }: Approval): Promise<Before['run']> {
  if (bound.run_id === null) return []
  const { seq, type, call, tool, verdict, runId } = events
  const own = sql`(select min(seq) from events where call = ${id})`
  const latest = db
    .select({ seq, type, call, tool, verdict, runId })
    .from(events)
    .where(and(eq(events.workspaceId, workspaceId), eq(events.agent, agent), lt(seq, own)))
    .orderBy(desc(seq))
    .limit(MAX_READ)
    .as('latest')
  const calls = await db
    .select({ tool: latest.tool, verdict: latest.verdict, state: approvals.state })
    .from(latest)
    .leftJoin(approvals, and(eq(approvals.id, latest.call), eq(latest.verdict, 'pending_approval')))
    .where(and(eq(latest.type, 'evaluated'), eq(latest.runId, bound.run_id)))
    .orderBy(desc(latest.seq))
    .limit(MAX_RUN_CALLS)
  return calls.reverse().map((each) => ({ tool: each.tool ?? '', verdict: each.state ?? each.verdict ?? '' }))
}

export async function readBefore(db: Db, approval: Approval): Promise<Before> {
  const { workspaceId, seq, agent, bound, ruling } = approval
  const { state, rule, tool, decidedAt, decidedBy, reason, coveredBy, amends } = approvals
  const latest = db
    .select({ agent: approvals.agent, state, rule, tool, decidedAt, decidedBy, reason, coveredBy, amends })
    .from(approvals)
    .where(and(eq(approvals.workspaceId, workspaceId), lt(approvals.seq, seq)))
    .orderBy(desc(approvals.seq))
    .limit(MAX_READ)
    .as('latest')
  const within = (period: string) =>
    and(eq(latest.agent, agent), gt(latest.decidedAt, sql`now() - ${period}::interval`))
  const count = (states: Approval['state'][]) =>
    sql`count(*) filter (where ${inArray(latest.state, states)})`.mapWith(Number)
  const [run, [counts], [rejected]] = await Promise.all([
    readRun(db, approval),
    db
      .select({
        // An approval that expired or was cancelled has a time of decision only if it had been approved.
        approved: count(['approved', 'expired', 'cancelled']),
        changed: count(['amended']),
        rejected: count(['rejected']),
      })
      .from(latest)
      .where(
        and(within('7 days'), eq(latest.rule, ruling.label), isNull(latest.coveredBy), isNull(latest.amends)),
      ),
    db
      .select({ at: latest.decidedAt, by: latest.decidedBy, reason: latest.reason })
      .from(latest)
      .where(and(within('1 hour'), eq(latest.tool, bound.tool_name), eq(latest.state, 'rejected')))
      .orderBy(desc(latest.decidedAt))
      .limit(1),
  ])
  return {
    ...(counts ?? { approved: 0, changed: 0, rejected: 0 }),
    run,
    rejection: rejected?.at
      ? { at: rejected.at.toISOString(), by: rejected.by ?? '', reason: rejected.reason }
      : null,
  }
}
