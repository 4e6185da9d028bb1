import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises'
import type { Logger } from 'pino'
import type { Database } from '../db/store.js'
import { type Failure, fail, finish, type Job, LEASE_SECONDS, leaseJobs, type Pace, renew } from './lease.js'

const MAX_RUNNING = 50
const POLL_MS = 1000
/** After finding nothing to do. Each job of a burst wakes the worker, though its lane is resting. */
const PAUSE_MS = 50
const MAX_BACKOFF_SECONDS = 15

export interface JobRunner {
  /** Does the job, and returns the pace that its lane must keep after it. */
  run: (job: Job) => Promise<Pace>
  /** What an error means. Without `retryInSeconds`, the wait doubles with each failure. */
  failureOf: (error: unknown, job: Job) => Omit<Failure, 'retryInSeconds'> & { retryInSeconds?: number }
}

/** Runs jobs until the returned function is called, which waits for those in flight. */
export async function startWorker(
  { db, listen }: Database,
  runner: JobRunner,
  log: Logger,
): Promise<() => Promise<void>> {
  const running = new Set<Promise<void>>()
  const warn = (err: unknown): void => log.warn({ err }, 'the outbox could not reach the database')
  let leasing: Promise<void> | undefined
  let again = false
  let stopped = false

  async function attempt(job: Job): Promise<number> {
    const heartbeat = setInterval(() => renew(db, job).catch(warn), (LEASE_SECONDS * 1000) / 3)
    const run = runner.run(job).finally(() => clearInterval(heartbeat))
    return run.then(
      (pace) => finish(db, job, pace),
      (err) => {
        log.warn({ err, kind: job.kind, subject: job.subject }, 'a job failed and will be tried again')
        const { retryInSeconds, ...failure } = runner.failureOf(err, job)
        const backoff = Math.min(2 ** job.failures, MAX_BACKOFF_SECONDS)
        return fail(db, job, { ...failure, retryInSeconds: retryInSeconds ?? backoff })
      },
    )
  }

  async function leaseAndRun(): Promise<void> {
    while (again && !stopped && running.size < MAX_RUNNING) {
      // The embedded database answers without yielding, and would starve requests.
      await nextTurn()
      again = false
      const leased = await leaseJobs(db, MAX_RUNNING - running.size)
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
