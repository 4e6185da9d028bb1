import type { Writable } from 'node:stream'
import { pipeline } from 'node:stream/promises'

/**
 * Writes a large answer piece by piece, as fast as its reader takes it. A failure breaks the connection, so
 * that a part is never taken for the whole. A reader who hangs up is no failure.
 */
export async function sendPieces(response: Writable, pieces: AsyncIterable<string>): Promise<void> {
  await pipeline(pieces, response).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ERR_STREAM_PREMATURE_CLOSE') throw error
  })
}
