// A held call and its cancellation are separate requests, which may reach different replicas in either order.
// Each writes its own note before it reads the other's, so at least one of them sees both.
import type { Memory } from '../../protocol/mcp/services.js'
import { keyOf } from '../../protocol/mcp/skim.js'

const MARGIN_MS = 60_000
/** Without a session, the agent's next client counts from the same request id, and must not inherit a cancellation. */
const SESSIONLESS_MS = 5000

interface Cancellations {
  noteHold: (requestId: string, approvalId: string) => Promise<{ isCancelled: boolean }>
  /** Resolves with the approval that the request is waiting for, if it is waiting already. */
  noteCancellation: (requestId: string) => Promise<string | undefined>
  forget: (requestId: string) => Promise<unknown>
}

export function createCancellations(
  memory: Memory,
  sessionId: string | undefined,
  waitMs: number,
): Cancellations {
  const key = (note: 'waiting' | 'cancelled', requestId: string): string =>
    `${note}:${JSON.stringify([sessionId, keyOf(requestId)])}`
  const ttlMs = waitMs + MARGIN_MS
  return {
    async noteHold(requestId, approvalId) {
      await memory.put(key('waiting', requestId), approvalId, ttlMs)
      return { isCancelled: (await memory.get(key('cancelled', requestId))) !== undefined }
    },
    async noteCancellation(requestId) {
      await memory.put(key('cancelled', requestId), 'yes', sessionId ? ttlMs : SESSIONLESS_MS)
      return memory.take(key('waiting', requestId))
    },
    forget: (requestId) =>
      Promise.all([memory.take(key('waiting', requestId)), memory.take(key('cancelled', requestId))]),
  }
}
