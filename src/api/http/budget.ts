// Bounds the bytes that this process holds at once, for each key and in all.
import { Refusal } from '../../protocol/errors.js'

export const MIB = 1024 * 1024

interface Limits {
  /** What is counted, for a refusal's message. */
  what: string
  /** Up to this size a share is not counted, so ordinary traffic passes a flood of large messages. */
  freeBytes: number
  keyMib: number
  totalMib: number
}

/** One request's part of a budget. */
export interface Share {
  /** Makes the share this large, or returns why there is no room. Shrinking always succeeds. */
  resize: (bytes: number) => Refusal | undefined
  /** Like `resize`, but waits for room. The share is empty meanwhile, so that no two wait for each other. */
  waitFor: (bytes: number) => Promise<void>
  /** Why the key may not begin more work: some of its shares are waiting for room. */
  congestion: () => Refusal | undefined
}

/** Returns a function that opens an empty share for a key. Its holder must resize it to 0 in the end. */
export function createBudget({ what, freeBytes, keyMib, totalMib }: Limits): (key: string) => Share {
  const bytesOf = new Map<string, number>()
  const waiting = new Set<{ key: string; retry: () => void }>()
  let totalBytes = 0
  const refuse = (who: string, mib: number): Refusal =>
    new Refusal(
      'too_many_requests',
      `${who} already has ${mib} MiB of large ${what} in progress; try again shortly`,
    )

  return (key) => {
    let counted = 0
    function resize(bytes: number): Refusal | undefined {
      const change = (bytes > freeBytes ? bytes : 0) - counted
      if (change === 0) return undefined
      const ofKey = (bytesOf.get(key) ?? 0) + change
      if (change > 0 && ofKey > keyMib * MIB) return refuse('this key', keyMib)
      if (change > 0 && totalBytes + change > totalMib * MIB) return refuse('this server', totalMib)
      if (ofKey === 0) bytesOf.delete(key)
      else bytesOf.set(key, ofKey)
      counted += change
      totalBytes += change
      if (change < 0) for (const { retry } of waiting) retry()
      return undefined
    }
    return {
      resize,
      async waitFor(bytes) {
        if (!resize(bytes)) return
        resize(0)
        await new Promise<void>((resolve) => {
          const waiter = { key, retry: () => void (resize(bytes) || (waiting.delete(waiter) && resolve())) }
          waiting.add(waiter)
        })
      },
      congestion: () =>
        [...waiting].some((each) => each.key === key) ? refuse('this key', keyMib) : undefined,
    }
  }
}
