import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises'
import type { Logger } from 'pino'
import type { Database } from '../db/store.js'
import type { JobHandler, LeasedJob } from './job.js'
import { fail, finish, LEASE_SECONDS, leaseJobs, renew } from './lease.js'

const MAX_RUNNING = 50
const POLL_MS = 1000
/** The pause after finding nothing to do, since each job of a burst wakes the worker while its lane is busy. */
const PAUSE_MS = 50
const UNKNOWN_KIND_SECONDS = 60

/** Runs jobs until the returned function is called, which waits for those in flight. */
export async function startWorker(
  { db, listen }: Database,
  handlers: JobHandler[],
  log: Logger,
): Promise<() => Promise<void>> {
  if (handlers.length === 0) return async () => {}
  const queues = handlers.map(({ queue }) => queue)
  const running = new Set<Promise<void>>()
  const warn = (err: unknown): void => log.warn({ err }, 'the outbox could not reach the database')
  let leasing: Promise<void> | undefined
  let again = false
  let stopped = false

  /** Returns the seconds until the job's lane is free. */
  async function attempt(job: LeasedJob): Promise<number> {
    const { kind, subject } = job
    const handler = handlers.find((each) => each.kind === kind)
    if (!handler) {
      const error = `unknown_job: Upgrade this replica, which has no handler for ${kind} jobs.`
      return fail(db, job, { error, scope: 'job', afterSeconds: UNKNOWN_KIND_SECONDS })
    }
    const heartbeat = setInterval(() => renew(db, job).catch(warn), (LEASE_SECONDS * 1000) / 3)
    const run = handler.run(job).finally(() => clearInterval(heartbeat))
    return run.then(
      (pace) => finish(db, job, pace),
      (err) => {
        log.warn({ err, kind, subject }, 'a job failed and will be tried again')
        return fail(db, job, handler.retry(err, job.failures))
      },
    )
  }

  async function leaseAndRun(): Promise<void> {
    while (again && !stopped && running.size < MAX_RUNNING) {
      // The embedded database answers without yielding, and would starve requests.
      await nextTurn()
      again = false
      const leased = await leaseJobs(db, queues, MAX_RUNNING - running.size)
      if (leased.length === 0) await sleep(PAUSE_MS)
      for (const job of leased) {
        const work: Promise<void> = attempt(job)
          .then((laneSeconds) => void setTimeout(wake, Math.ceil(laneSeconds * 1000) + 2).unref(), warn)
          .finally(() => running.delete(work))
        running.add(work)
      }
    }
  }

  function wake(): void {
    again = true
    leasing ??= leaseAndRun()
      .catch(warn)
      .finally(() => {
        leasing = undefined
      })
  }

  await listen('holdpoint_jobs', wake)
  const poll = setInterval(wake, POLL_MS)
  wake()
  return async () => {
    stopped = true
    clearInterval(poll)
    await leasing
    await Promise.all(running)
  }
}
