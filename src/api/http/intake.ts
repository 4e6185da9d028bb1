// Bounds the request bodies that this process holds at once, for each sender and in all.
import type { IncomingMessage } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import getRawBody from 'raw-body'
import { MAX_INLINE_SIZE } from '../../platform/threads/pool.js'
import { Refusal } from '../../protocol/errors.js'
import { MAX_BODY_BYTES } from '../../protocol/http.js'

const MIB = 1024 * 1024
/** A body without room waits this long, unread. That also slows a sender who retries at once. */
const WAIT_FOR_ROOM_MS = 500

interface Limits {
  bodyMib: number
  /** For all the bodies of one sender that are in progress, and for everybody's. */
  ownerMib: number
  totalMib: number
}

interface Budget extends Limits {
  bytesOf: Map<string, number>
  totalBytes: number
}

/**
 * Reads a request's body and hands it to `use`. Its bytes count against `owner` from before they are read
 * until `use` is done, even if the sender has left. A small body is always let in, so clicks and ordinary
 * calls pass a flood of large ones.
 */
type Intake = <Result>(
  request: IncomingMessage,
  owner: string,
  use: (bytes: Buffer) => Promise<Result>,
) => Promise<Result>

/** Each intake counts apart, so one kind of request cannot take the room of another. */
export function createIntake(limits: Limits): Intake {
  const budget = { ...limits, bytesOf: new Map<string, number>(), totalBytes: 0 }
  return (request, owner, use) => takeIn(budget, request, owner, use)
}

export const withBody = createIntake({ bodyMib: MAX_BODY_BYTES / MIB, ownerMib: 8, totalMib: 64 })

function count(budget: Budget, owner: string, change: number): void {
  const bytes = (budget.bytesOf.get(owner) ?? 0) + change
  if (bytes === 0) budget.bytesOf.delete(owner)
  else budget.bytesOf.set(owner, bytes)
  budget.totalBytes += change
}

function refusalOfMore(budget: Budget, owner: string, bytes: number): Refusal | undefined {
  const { bytesOf, totalBytes, ownerMib, totalMib } = budget
  const refuse = (who: string, mib: number): Refusal =>
    new Refusal(
      'too_many_requests',
      `${who} already has ${mib} MiB of large requests in progress; try again shortly`,
    )
  if ((bytesOf.get(owner) ?? 0) + bytes > ownerMib * MIB) return refuse('this key', ownerMib)
  return totalBytes + bytes > totalMib * MIB ? refuse('this server', totalMib) : undefined
}

async function takeIn<Result>(
  budget: Budget,
  request: IncomingMessage,
  owner: string,
  use: (bytes: Buffer) => Promise<Result>,
): Promise<Result> {
  const length = request.headers['content-length']
  const limit = budget.bodyMib * MIB
  let counted = 0
  function admit(size: number): Refusal | undefined {
    if (size <= MAX_INLINE_SIZE || size > limit) return undefined
    const refusal = refusalOfMore(budget, owner, size - counted)
    if (refusal) return refusal
    count(budget, owner, size - counted)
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
      const reading = getRawBody(request, { limit, length })
      if (length === undefined) request.on('data', onChunk)
      return await reading
    } catch (error) {
      // The rest is read and dropped, so that the sender gets the answer rather than a reset.
      request.off('data', onChunk).resume()
      throw error instanceof Refusal ? error : refusalOfReading(error as getRawBody.RawBodyError, budget)
    }
  }

  try {
    return await use(await read())
  } finally {
    if (counted) count(budget, owner, -counted)
  }
}

function refusalOfReading({ type, message }: getRawBody.RawBodyError, { bodyMib }: Limits): Refusal {
  return type === 'entity.too.large'
    ? new Refusal('too_large', `the body is larger than the limit of ${bodyMib} MiB`)
    : new Refusal('invalid_request', `the body could not be read: ${message}`)
}
