// Takes in a provider's reply and charges it to its run. A stream is passed on until its first call begins.
import type { ProposedCall } from '../../core/gate/settle.js'
import type { UpstreamResponse } from '../../core/upstreams/client.js'
import { download, readText } from '../../platform/outbound/body.js'
import { OutboundError } from '../../platform/outbound/outbound.js'
import { threaded } from '../../platform/threads/pool.js'
import { Refusal } from '../../protocol/errors.js'
import { loadOf, SMALL_BYTES } from '../exchange.js'
import { mediaTypeOf } from './endpoints.js'
import { countReply, keepAlive, type RelayExchange } from './exchange.js'
import { charge } from './prices.js'
import { framesOf, pack } from './reading/frames.js'
import { type Bill, type ModelReply, readBody, readFrame, readStream, workOf } from './reading/reply.js'

const MAX_REPLY_BYTES = 64 * 1024 * 1024
const PACK_LENGTH = 48 * 1024

const readBodyOnAnyThread = threaded('readBody', readBody, SMALL_BYTES)
const readFrameOnAnyThread = threaded('readFrame', readFrame, SMALL_BYTES)
const readStreamOnAnyThread = threaded('readStream', readStream, SMALL_BYTES)

export interface Received {
  reply: ModelReply
  calls: ProposedCall[]
}

export interface Asked {
  model: string
  /** Whether the usage was asked for by the relay alone. */
  hidesUsage: boolean
}

/** Rejects with an `OutboundError`, with `too_many_requests`, or with `invalid_request` if the reply cannot be read. */
export async function receive(
  exchange: RelayExchange,
  response: UpstreamResponse,
  asked: Asked,
): Promise<Received> {
  const bill: Bill = {}
  const isStream = mediaTypeOf(response) === 'text/event-stream'
  try {
    return await (isStream
      ? receiveStream(exchange, response, asked, bill)
      : receiveBody(exchange, response, bill))
  } finally {
    await charge(exchange, bill, asked.model)
  }
}

export async function receiveText(
  exchange: RelayExchange,
  { body, scrub }: UpstreamResponse,
): Promise<string> {
  const reading = download(body, exchange.upstream.timeout_seconds * 1000)
  return scrub(await readText(reading, MAX_REPLY_BYTES, (size) => countReply(exchange, size)))
}

async function receiveBody(
  exchange: RelayExchange,
  response: UpstreamResponse,
  bill: Bill,
): Promise<Received> {
  const { format } = exchange.endpoint
  const text = await receiveText(exchange, response)
  const read = await readBodyOnAnyThread({ format, text }, loadOf(exchange, text.length))
  Object.assign(bill, read.bill)
  if (read.fault) throw new Refusal('invalid_request', read.fault)
  return { reply: { format, isStream: false, parts: [text] }, calls: read.calls }
}

/** A later event gives null for a count that it does not repeat. */
function addToBill(bill: Bill, { model, service_tier, usage = {} }: Bill): void {
  bill.model = model ?? bill.model
  bill.service_tier = service_tier ?? bill.service_tier
  bill.usage = {
    ...bill.usage,
    ...Object.fromEntries(Object.entries(usage).filter(([, count]) => count !== null)),
  }
}

async function receiveStream(
  exchange: RelayExchange,
  { body, scrub }: UpstreamResponse,
  { hidesUsage }: Asked,
  bill: Bill,
): Promise<Received> {
  const {
    out,
    endpoint: { format },
    upstream,
  } = exchange
  const reply = { format, isStream: true, packed: [] as string[], parts: [] as string[], flowed: 0 }
  const { pieces, noteProgress } = download(body, upstream.timeout_seconds * 1000)
  const opened = new Set<unknown>([undefined])
  let [hasCall, isComplete, packedLength, partsLength] = [false, false, 0, 0]
  let stopPinging: (() => void) | undefined
  try {
    for await (const { frames, unfinished } of framesOf(pieces, MAX_REPLY_BYTES)) {
      let flowing = ''
      try {
        for (const frame of frames) {
          const read = await readFrameOnAnyThread(
            { format, frame: scrub(frame), hidesUsage },
            loadOf(exchange, frame.length),
          )
          // Clients stop reading at the last event, so nothing after it may count.
          if (isComplete && read.hasData) continue
          if (read.hasData && !read.isPing) noteProgress()
          if (read.bill) addToBill(bill, read.bill)
          if (read.isError && read.isCall) throw new OutboundError('failed in the middle of a call', true)
          if (read.isError) return { reply: { format, isStream: true, parts: [read.text] }, calls: [] }
          opened.add(read.opens)
          hasCall ||= read.isCall || !opened.has(read.continues)
          isComplete ||= Boolean(read.isLast)
          reply.parts.push(read.text)
          partsLength += frame.length
          // The last event waits too, so that the agent's next request finds this one's cost recorded.
          if (hasCall || isComplete) continue
          flowing += read.text
          reply.flowed++
        }
      } finally {
        if (flowing) await out.write(flowing)
      }
      if (partsLength > PACK_LENGTH) {
        const packed = await pack(reply.parts.splice(0))
        reply.packed.push(packed)
        packedLength += packed.length
        partsLength = 0
      }
      countReply(exchange, packedLength + partsLength + unfinished)
      if (hasCall) stopPinging ??= keepAlive(exchange)
    }
  } finally {
    stopPinging?.()
  }
  if (hasCall && !isComplete) throw new OutboundError('ended its stream in the middle of a call', true)
  return { reply, calls: hasCall ? await readStreamOnAnyThread(reply, loadOf(exchange, workOf(reply))) : [] }
}
