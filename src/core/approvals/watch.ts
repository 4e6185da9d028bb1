// Long polls. A parked poll is a callback in a map: it holds no database connection.
import type { Database } from '../../platform/db/store.js'
import { Refusal } from '../../protocol/errors.js'
import { type FindApproval, noLongerPending, type TrackedApproval } from './read.js'

const MAX_PARKED_PER_KEY = 10_000
/** How soon a poll learns of a decision whose notification was lost, or of an outage. */
const BACKSTOP_MS = 2000

interface Poll {
  id: string
  waitSeconds: number
  /** The key that polls, for the limit on parked polls. */
  keyId: string
  /** Whether the caller may see the approval. */
  owns: (approval: TrackedApproval) => boolean
  /** Takes a function to call if the caller goes away. */
  onGone: (release: () => void) => void
}

export interface Watcher {
  /** The approval, as soon as it is not pending or the wait ends. */
  poll: (poll: Poll) => Promise<TrackedApproval | undefined>
  /** Answers every parked poll with the approval as it stands, and parks no more. */
  stop: () => void
}

export async function startWatcher({ db, listen }: Database, find: FindApproval): Promise<Watcher> {
  const parked = new Map<string, Set<() => void>>()
  const parkedByKey = new Map<string, number>()
  let stopped = false

  const wake = (id: string): void => {
    for (const wakeOne of parked.get(id) ?? []) wakeOne()
  }
  const wakeAll = (): void => [...parked.keys()].forEach(wake)
  const countParked = (keyId: string, change: number): number => {
    const total = (parkedByKey.get(keyId) ?? 0) + change
    if (total === 0) parkedByKey.delete(keyId)
    else parkedByKey.set(keyId, total)
    return total
  }

  async function park({ id, waitSeconds, owns, onGone }: Poll): Promise<TrackedApproval | undefined> {
    let endsAt = performance.now() + waitSeconds * 1000
    let wakeUp = (): void => {}
    const listener = (): void => wakeUp()
    const listeners = parked.get(id) ?? new Set()
    parked.set(id, listeners.add(listener))
    onGone(() => {
      endsAt = 0
      wakeUp()
    })
    try {
      for (;;) {
        // This is set up before the read, so that a decision between the read and the wait is not missed.
        const woken = new Promise<void>((resolve) => {
          wakeUp = resolve
        })
        const approval = await find(id)
        if (!approval || !owns(approval)) return undefined
        const leftMs = endsAt - performance.now()
        if (approval.state !== 'pending' || leftMs <= 0 || stopped) return approval
        const untilDeadlineMs = approval.deadline ? approval.deadline.getTime() - Date.now() : leftMs
        const timer = setTimeout(wakeUp, Math.min(leftMs, Math.max(untilDeadlineMs, 100)) + 1)
        await woken
        clearTimeout(timer)
      }
    } finally {
      listeners.delete(listener)
      if (listeners.size === 0) parked.delete(id)
    }
  }

  await listen('holdpoint_approvals', wake)
  const backstop = setInterval(() => {
    if (parked.size) noLongerPending(db, [...parked.keys()]).then((ids) => ids.forEach(wake), wakeAll)
  }, BACKSTOP_MS)

  return {
    async poll(poll) {
      if (poll.waitSeconds === 0) {
        const approval = await find(poll.id)
        return approval && poll.owns(approval) ? approval : undefined
      }
      try {
        if (countParked(poll.keyId, 1) <= MAX_PARKED_PER_KEY) return await park(poll)
        throw new Refusal('too_many_requests', `this key already has ${MAX_PARKED_PER_KEY} polls waiting`)
      } finally {
        countParked(poll.keyId, -1)
      }
    },
    stop() {
      stopped = true
      clearInterval(backstop)
      wakeAll()
    },
  }
}
