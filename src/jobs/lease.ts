// A replica leases a lane together with its next job. A lease that is not renewed runs out, and
// another replica takes the job, so a job runs at least once.
import { type SQL, sql } from 'drizzle-orm'
import { input, statement } from '../db/statement.js'
import { clock, type Db } from '../db/store.js'
import { newId } from '../protocol/ids.js'

export const LEASE_SECONDS = 8

export interface Job {
  kind: string
  subject: string
  part: string
  workspaceId: string
  lane: string
  version: number
  lease: string
  /** Failures in a row, of this job or of its lane. A run that lost its lease counts as one. */
  failures: number
}

export interface Pace {
  /** Jobs that a rested lane may run back to back. */
  burst: number
  intervalSeconds: number
}

export interface Failure {
  error: string
  /** Whether the lane's other jobs would fail alike. If so they wait; if not they go first. */
  scope: 'lane' | 'job'
  retryInSeconds: number
}

const leaseEnd = sql.raw(`clock_timestamp() + interval '${LEASE_SECONDS} seconds'`)

const leaseNext = statement<{ limit: number; lease: string }, Job>(
  'lease_jobs',
  sql`with request as (select * from json_to_record(${input}) as request("limit" int, lease text)),
    next as (
      select lane.name, lane.workspace_id, lane.failures, job.kind, job.subject, job.part
      from lanes lane cross join lateral (
        select kind, subject, part, priority from jobs
        where jobs.lane = lane.name and run_at <= now() order by priority, run_at limit 1
      ) job
      where lane.free_at <= now()
      order by job.priority, lane.free_at limit (select "limit" from request)
      for update of lane skip locked
    ), busy as (
      update lanes set free_at = ${leaseEnd} from next where lanes.name = next.name
    )
    update jobs set lease = (select lease from request), failures = jobs.failures + (jobs.lease is not null)::int
    from next
    where (jobs.subject, jobs.kind, jobs.part) = (next.subject, next.kind, next.part)
    returning jobs.kind, jobs.subject, jobs.part, next.workspace_id as "workspaceId", jobs.lane, jobs.version,
      jobs.lease, greatest(jobs.failures, next.failures) as failures`,
)

export function leaseJobs(db: Db, limit: number): Promise<Job[]> {
  return leaseNext(db, { limit, lease: newId() })
}

/** Locks the lane first, as leasing does, and runs `work` only if this run still holds the job. */
async function whileHeld<T>(db: Db, job: Job, work: (tx: Db) => Promise<T>): Promise<T | undefined> {
  return db.transaction(async (tx) => ((await lockIfHeld(tx, job)).length ? work(tx) : undefined))
}

const lockIfHeld = statement<Job, object>(
  'lock_lane',
  sql`select 1 from json_to_record(${input}) as run(subject text, kind text, part text, lease text)
    join jobs using (subject, kind, part, lease) join lanes on lanes.name = jobs.lane for update of lanes`,
)

const isJob = ({ subject, kind, part }: Job): SQL =>
  sql`(subject, kind, part) = (${subject}, ${kind}, ${part})`

export async function renew(db: Db, job: Job): Promise<void> {
  await whileHeld(db, job, (tx) =>
    tx.execute(sql`update lanes set free_at = ${leaseEnd} where name = ${job.lane}`),
  )
}

const restLane = statement<Pace & { lane: string }, { seconds: number }>(
  'rest_lane',
  sql`update lanes set failures = 0, error = null,
      paced_until = greatest(paced_until, ${clock}) + make_interval(secs => "intervalSeconds"),
      free_at = greatest(paced_until, ${clock}) - make_interval(secs => "intervalSeconds" * (burst - 2))
    from json_to_record(${input}) as pace(lane text, burst int, "intervalSeconds" float8)
    where name = pace.lane
    returning greatest(0, extract(epoch from free_at - ${clock}))::float8 as seconds`,
)

/** Ends a job, unless it was asked for again meanwhile. Returns the seconds until its lane is free. */
export async function finish(db: Db, job: Job, pace: Pace): Promise<number> {
  const rested = await whileHeld(db, job, async (tx) => {
    await tx.execute(sql`delete from jobs where ${isJob(job)} and version = ${job.version}`)
    await tx.execute(sql`update jobs set lease = null, failures = 0, error = null where ${isJob(job)}`)
    return restLane(tx, { ...pace, lane: job.lane })
  })
  return rested?.[0]?.seconds ?? 0
}

/** Keeps a job for another try. Returns the seconds until its lane is free. */
export async function fail(db: Db, job: Job, { error, scope, retryInSeconds }: Failure): Promise<number> {
  const laneSeconds = scope === 'lane' ? retryInSeconds : 1
  const after = (seconds: number): SQL => sql`${clock} + make_interval(secs => ${seconds})`
  await whileHeld(db, job, async (tx) => {
    const ofJob = sql`, failures = failures + 1, error = ${error}, run_at = ${after(retryInSeconds)}`
    const ofLane = scope === 'lane' ? sql`failures = failures + 1, error = ${error}` : sql`error = null`
    await tx.execute(sql`update jobs set lease = null ${scope === 'job' ? ofJob : sql``} where ${isJob(job)}`)
    await tx.execute(
      sql`update lanes set free_at = ${after(laneSeconds)}, ${ofLane} where name = ${job.lane}`,
    )
  })
  return laneSeconds
}
