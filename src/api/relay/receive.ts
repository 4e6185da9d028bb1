// Takes in a provider's reply and charges it to its run. A stream is passed on until its first call begins.

import type { UpstreamResponse } from '../../core/upstreams/client.js'
import { readText } from '../../platform/outbound/body.js'
import { OutboundError } from '../../platform/outbound/outbound.js'
import { Refusal } from '../../protocol/errors.js'
import { mediaTypeOf } from './endpoints.js'
import { type Exchange, keepAlive } from './exchange.js'
import type { ToolCall } from './formats/format.js'
import { FORMATS } from './formats/formats.js'
import { charge } from './prices.js'
import { framesOf } from './reading/frames.js'
import type { Bill, ModelReply } from './reading/reply.js'
import { lengthOf, readBody, readFrame, readStream } from './reading/tasks.js'

export const MAX_REPLY_BYTES = 64 * 1024 * 1024

export interface Received {
  reply: ModelReply
  calls: ToolCall[]
  /** How many of its parts the agent has already. */
  passed: number
}

export interface Asked {
  model: string
  /** Whether the usage was asked for by the relay alone. */
  hidesUsage: boolean
}

/** Rejects with an `OutboundError`, or with `invalid_request` if the reply cannot be read. */
export async function receive(
  exchange: Exchange,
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

async function receiveBody(
  { agent, endpoint }: Exchange,
  response: UpstreamResponse,
  bill: Bill,
): Promise<Received> {
  const { format } = endpoint
  const text = response.scrub(await readText(response.body, MAX_REPLY_BYTES))
  const read = await readBody({ format, text }, agent, text.length)
  Object.assign(bill, read.bill)
  if (read.fault) throw new Refusal('invalid_request', read.fault)
  return { reply: { format, isStream: false, parts: [text] }, calls: read.calls, passed: 0 }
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
  exchange: Exchange,
  { body, scrub }: UpstreamResponse,
  { hidesUsage }: Asked,
  bill: Bill,
): Promise<Received> {
  const { agent, out, endpoint } = exchange
  const { format } = endpoint
  const reply: ModelReply = { format, isStream: true, parts: [] }
  const { parts } = reply
  const opened = new Set<unknown>([undefined])
  let [passed, hasCall, isComplete] = [0, false, false]
  let stopPinging: (() => void) | undefined
  try {
    for await (const frames of framesOf(body, MAX_REPLY_BYTES)) {
      const written = passed
      try {
        for (const frame of frames) {
          const read = await readFrame({ format, frame: scrub(frame), hidesUsage }, agent, frame.length)
          // Clients stop reading at the last event, so nothing after it may count.
          if (isComplete && read.hasData) continue
          if (read.bill) addToBill(bill, read.bill)
          if (read.isError && read.isCall) throw new OutboundError('failed in the middle of a call', true)
          if (read.isError) return { reply: { ...reply, parts: [read.text] }, calls: [], passed: 0 }
          opened.add(read.opens)
          hasCall ||= read.isCall || !opened.has(read.continues)
          isComplete ||= Boolean(read.isLast)
          parts.push(read.text)
          // The last event waits too, so that the agent's next request finds this one's cost recorded.
          if (!hasCall && !isComplete) passed = parts.length
        }
      } finally {
        if (passed > written) await out.write(parts.slice(written, passed).join(''))
      }
      if (hasCall) stopPinging ??= keepAlive(exchange, FORMATS[format].ping)
    }
  } finally {
    stopPinging?.()
  }
  if (hasCall && !isComplete) throw new OutboundError('ended its stream in the middle of a call', true)
  return { reply, calls: hasCall ? await readStream(reply, agent, lengthOf(reply)) : [], passed }
}
