// The outbox: a side effect is a row, committed with its cause.
import { and, count, eq, isNotNull, lte, or, type SQL, type SQLWrapper, sql } from 'drizzle-orm'
import { jobs, lanes } from '../db/schema.js'
import { input, statement } from '../db/statement.js'
import { clock, type Db } from '../db/store.js'

export interface NewJob {
  kind: string
  subject: string
  workspaceId: string
  /** Jobs in a lane run one at a time, and never wait for another lane. */
  lane: string
  /** Lower runs first. */
  priority: number
  delaySeconds?: number
}

const upsert = statement<NewJob[]>(
  'enqueue_jobs',
  sql`with wanted as (
      select * from json_to_recordset(${input})
        as job(kind text, subject text, "workspaceId" text, lane text, priority int, "delaySeconds" float8)
    ), new_lanes as (
      insert into lanes (name, workspace_id)
      select distinct lane, "workspaceId" from wanted
      where not exists (select from lanes where name = lane) order by lane
      on conflict do nothing
    ), new_jobs as (
      insert into jobs (kind, subject, lane, priority, run_at)
      select distinct on (kind, subject) kind, subject, lane, priority,
        date_trunc('milliseconds', ${clock}) + make_interval(secs => coalesce("delaySeconds", 0))
      from wanted order by kind, subject
      on conflict (kind, subject) do update set version = jobs.version + 1, priority = excluded.priority,
        run_at = case when jobs.lease is null then jobs.run_at else excluded.run_at end
    )
    select pg_notify('holdpoint_jobs', '')`,
)

/** Asking for a job that is already waiting changes only its priority, so bursts collapse. */
export async function enqueue(db: Db, wanted: NewJob[]): Promise<void> {
  if (wanted.length) await upsert(db, wanted)
}

/** Why a job is not done yet: its lane's last error, or its own. Null if nothing is wrong. */
export function jobError(kind: string, subject: SQLWrapper): SQL<string | null> {
  return sql`(select coalesce(lane.error, job.error) from jobs job join lanes lane on lane.name = job.lane
    where job.kind = ${kind} and job.subject = ${subject})`
}

/** The errors that hold up a workspace's jobs. */
export async function outboxErrors(db: Db, workspaceId: string): Promise<string[]> {
  const rows = await db
    .selectDistinct({ error: sql<string>`coalesce(${lanes.error}, ${jobs.error})` })
    .from(lanes)
    .innerJoin(jobs, eq(jobs.lane, lanes.name))
    .where(and(eq(lanes.workspaceId, workspaceId), or(isNotNull(lanes.error), isNotNull(jobs.error))))
    .limit(10)
  return rows.map(({ error }) => error)
}

/** How many jobs are due, and for how long the oldest has been. */
export async function outboxBacklog(db: Db): Promise<{ depth: number; oldestSeconds: number }> {
  const oldestSeconds = sql`coalesce(extract(epoch from now() - min(${jobs.runAt})), 0)`.mapWith(Number)
  const [backlog] = await db
    .select({ depth: count(), oldestSeconds })
    .from(jobs)
    .where(lte(jobs.runAt, sql`now()`))
  return backlog ?? { depth: 0, oldestSeconds: 0 }
}
