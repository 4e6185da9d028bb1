// Reads the bodies of requests, within a budget.
import type { IncomingMessage } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import getRawBody from 'raw-body'
import { MAX_INLINE_SIZE } from '../../platform/threads/pool.js'
import { Refusal } from '../../protocol/errors.js'
import { MAX_BODY_BYTES } from '../../protocol/http.js'
import { createBudget, MIB, type Share } from './budget.js'

/** A body without room waits this long, unread. That also slows a sender who retries at once. */
const WAIT_FOR_ROOM_MS = 500

/**
 * Reads a request's body and hands it to `use`. Its bytes count against `key` from before they are read
 * until `use` is done, even if the sender has left.
 */
type Intake = <Result>(
  request: IncomingMessage,
  key: string,
  use: (bytes: Buffer) => Promise<Result>,
) => Promise<Result>

/** Each intake counts apart, so one kind of request cannot take the room of another. */
export function createIntake({
  bodyMib,
  ...limits
}: Record<'bodyMib' | 'keyMib' | 'totalMib', number>): Intake {
  const shareOf = createBudget({ what: 'requests', freeBytes: MAX_INLINE_SIZE, ...limits })
  return async (request, key, use) => {
    const share = shareOf(key)
    try {
      return await use(await read(request, share, bodyMib))
    } finally {
      share.resize(0)
    }
  }
}

export const withBody = createIntake({ bodyMib: MAX_BODY_BYTES / MIB, keyMib: 8, totalMib: 64 })

async function read(request: IncomingMessage, share: Share, bodyMib: number): Promise<Buffer> {
  const length = request.headers['content-length']
  const limit = bodyMib * MIB
  // A body over the limit is refused as too large, whatever room there is.
  const admit = (size: number): Refusal | undefined => (size > limit ? undefined : share.resize(size))

  // A body of unknown length is counted as it arrives.
  let received = 0
  function onChunk(chunk: Buffer): void {
    received += chunk.length
    const refusal = admit(received)
    if (refusal) request.off('data', onChunk).emit('error', refusal)
  }

  try {
    const declared = Number(length ?? 0)
    const refusal = admit(declared) && (await sleep(WAIT_FOR_ROOM_MS).then(() => admit(declared)))
    if (refusal) throw refusal
    const reading = getRawBody(request, { limit, length })
    if (length === undefined) request.on('data', onChunk)
    return await reading
  } catch (error) {
    // The rest is read and dropped, so that the sender gets the answer rather than a reset.
    request.off('data', onChunk).resume()
    if (error instanceof Refusal) throw error
    const { type, message } = error as getRawBody.RawBodyError
    throw type === 'entity.too.large'
      ? new Refusal('too_large', `the body is larger than the limit of ${bodyMib} MiB`)
      : new Refusal('invalid_request', `the body could not be read: ${message}`)
  }
}
