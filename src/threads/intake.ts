// Bounds the request bodies that this process holds at once, for each sender and in all.
import type { IncomingMessage } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import getRawBody from 'raw-body'
import { Refusal } from '../protocol/errors.js'
import { MAX_BODY_BYTES } from '../protocol/http.js'
import { MAX_INLINE_SIZE } from './pool.js'

const MIB = 1024 * 1024
const MAX_OWNER_BYTES = 8 * MIB
const MAX_TOTAL_BYTES = 64 * MIB
/** A body without room waits this long, unread. That also slows a sender who retries at once. */
const WAIT_FOR_ROOM_MS = 500

const bytesOf = new Map<string, number>()
let totalBytes = 0

function count(owner: string, change: number): void {
  const bytes = (bytesOf.get(owner) ?? 0) + change
  if (bytes === 0) bytesOf.delete(owner)
  else bytesOf.set(owner, bytes)
  totalBytes += change
}

function refusalOfMore(owner: string, bytes: number): Refusal | undefined {
  const refuse = (who: string, max: number): Refusal =>
    new Refusal(
      'too_many_requests',
      `${who} already has ${max / MIB} MiB of large requests in progress; try again shortly`,
    )
  if ((bytesOf.get(owner) ?? 0) + bytes > MAX_OWNER_BYTES) return refuse('this key', MAX_OWNER_BYTES)
  return totalBytes + bytes > MAX_TOTAL_BYTES ? refuse('this server', MAX_TOTAL_BYTES) : undefined
}

/**
 * Reads a request's body and hands it to `use`. Its bytes count against `owner` from before they are read
 * until `use` is done, even if the sender has left. A small body is always let in, so clicks and ordinary
 * calls pass a flood of large ones.
 */
export async function withBody<Result>(
  request: IncomingMessage,
  owner: string,
  use: (bytes: Buffer) => Promise<Result>,
): Promise<Result> {
  const length = request.headers['content-length']
  let counted = 0
  function admit(size: number): Refusal | undefined {
    if (size <= MAX_INLINE_SIZE || size > MAX_BODY_BYTES) return undefined
    const refusal = refusalOfMore(owner, size - counted)
    if (refusal) return refusal
    count(owner, size - counted)
    counted = size
    return undefined
  }

  // A body of unknown length is counted as it arrives.
  let received = 0
  function onChunk(chunk: Buffer): void {
    received += chunk.length
    const refusal = admit(received)
    if (refusal) request.off('data', onChunk).emit('error', refusal)
  }

  async function read(): Promise<Buffer> {
    try {
      const declared = Number(length ?? 0)
      const refusal = admit(declared) && (await sleep(WAIT_FOR_ROOM_MS).then(() => admit(declared)))
      if (refusal) throw refusal
      const reading = getRawBody(request, { limit: MAX_BODY_BYTES, length })
      if (length === undefined) request.on('data', onChunk)
      return await reading
    } catch (error) {
      // The rest is read and dropped, so that the sender gets the answer rather than a reset.
      request.off('data', onChunk).resume()
      throw error instanceof Refusal ? error : refusalOfReading(error as getRawBody.RawBodyError)
    }
  }

  try {
    return await use(await read())
  } finally {
    if (counted) count(owner, -counted)
  }
}

function refusalOfReading({ type, message }: getRawBody.RawBodyError): Refusal {
  return type === 'entity.too.large'
    ? new Refusal('too_large', 'the body is larger than the limit of 1 MiB')
    : new Refusal('invalid_request', `the body could not be read: ${message}`)
}
