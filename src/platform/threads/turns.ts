// Bulk work on the main thread takes turns: one piece of it in each round of the event loop, however much is
// waiting. So an ordinary request, which needs a few rounds, waits for a few pieces and not for all.
import type { Writable } from 'node:stream'
import { pipeline } from 'node:stream/promises'

const waiting: (() => void)[] = []

function grantTurn(): void {
  waiting.shift()?.()
  if (waiting.length > 0) setImmediate(grantTurn)
}

export function nextTurn(): Promise<void> {
  return new Promise((resolve) => {
    if (waiting.push(resolve) === 1) setImmediate(grantTurn)
  })
}

/**
 * Writes a large answer piece by piece, as fast as its reader takes it. A failure breaks the connection, so
 * that a part is never taken for the whole. A reader who hangs up is no failure.
 */
export async function sendPieces(response: Writable, pieces: AsyncIterable<string>): Promise<void> {
  await pipeline(pieces, response).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ERR_STREAM_PREMATURE_CLOSE') throw error
  })
}
