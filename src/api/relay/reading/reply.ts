// Reading and rewriting a model's reply. These functions are pure, so that a large one can go to a worker thread.
import { applyEdits, modify } from 'jsonc-parser'
import { Refusal } from '../../../protocol/errors.js'
import { formatEvent } from '../../http/responder.js'
import { addTo, type FormatName, type Meaning, type Spot, type ToolCall } from '../formats/format.js'
import { FORMATS } from '../formats/formats.js'
import { at, has, isObject, listAt, type Place, readDocument, replaceValues, unreadable } from './document.js'
import { eventOf } from './frames.js'

const MAX_CALLS = 256
const DONE = '[DONE]'

export interface ModelReply {
  format: FormatName
  isStream: boolean
  /** The frames of a stream, or the one body. */
  parts: string[]
}

/** What a reply says of its cost, in the provider's own words. A stream says it in several events. */
export interface Bill {
  model?: unknown
  service_tier?: unknown
  usage?: Record<string, unknown>
}

export interface ReadFrame extends Meaning {
  /** The frame as the agent is to get it. */
  text: string
  hasData?: boolean
  bill?: Bill
}

function billIn(format: FormatName, document: Place): Bill | undefined {
  const { model, service_tier, usage } = Object(FORMATS[format].billOf(document).value)
  return isObject(usage) ? { model, service_tier, usage } : undefined
}

export function readFrame(input: { format: FormatName; frame: string; hidesUsage: boolean }): ReadFrame {
  const { format, frame, hidesUsage } = input
  const event = eventOf(frame)
  if (!event) return { text: frame }
  if (event.data === DONE) return { text: frame, hasData: true, isLast: format === 'chat' }
  const document = readDocument(event.data, 'an event')
  const meaning = FORMATS[format].meaningOf(document)
  const read = { ...meaning, text: frame, hasData: true, bill: billIn(format, document) }
  if (event.event === 'error') return { ...read, isError: true }
  if (format !== 'chat' && ![undefined, 'message', at(document, 'type').value].includes(event.event)) {
    unreadable("an event's name is not its type")
  }
  if (!hidesUsage || !Object.hasOwn(Object(document.value), 'usage')) return read
  if (has(document, 'usage') && !meaning.isError && !listAt(document, 'choices').length)
    return { ...read, text: '' }
  const data = applyEdits(event.data, modify(event.data, ['usage'], undefined, {}))
  return { ...read, text: formatEvent({ ...event, data }) }
}

function checked(calls: ToolCall[]): ToolCall[] {
  if (calls.length > MAX_CALLS) unreadable(`it has more calls than the limit of ${MAX_CALLS}`)
  if (calls.some(({ id }) => !id)) unreadable('a call has no id')
  if (new Set(calls.map(({ id }) => id)).size < calls.length) unreadable('two calls have the same id')
  return calls
}

/** For a stream in which some event may be part of a call. */
export function readStream({ format, parts }: ModelReply): ToolCall[] {
  const events = parts.flatMap((frame, part) => {
    const { data = DONE } = eventOf(frame) ?? {}
    return data === DONE ? [] : [readDocument(data, 'an event', part)]
  })
  const calls = FORMATS[format].callsOfStream(events)
  return calls.length ? checked(calls) : unreadable('a fragment belongs to no call')
}

/** A call that cannot be read is a value here, because its reply must still be paid for. */
export function readBody(input: { format: FormatName; text: string }): {
  bill?: Bill
  calls: ToolCall[]
  fault?: string
} {
  const document = readDocument(input.text, 'it')
  const bill = billIn(input.format, document)
  try {
    return { bill, calls: checked(FORMATS[input.format].callsOfReply(document)) }
  } catch (error) {
    if (error instanceof Refusal) return { bill, calls: [], fault: error.message }
    throw error
  }
}

function jsonFor(becomes: Spot['becomes'], args: string): string {
  if (becomes === 'json') return args
  if (becomes === 'input') return JSON.stringify(JSON.parse(args).input)
  return JSON.stringify(becomes === 'string' ? args : '')
}

/** The reply's parts, with these calls' arguments in each of their spots. */
export function rewrite({ reply, calls }: { reply: ModelReply; calls: ToolCall[] }): string[] {
  const changes = new Map<number, (Spot & { json: string })[]>()
  for (const call of calls) {
    for (const spot of call.spots)
      addTo(changes, spot.part, { ...spot, json: jsonFor(spot.becomes, call.arguments) })
  }
  return reply.parts.map((text, part) => {
    const own = changes.get(part)
    if (!own) return text
    if (own.some(({ becomes }) => becomes === 'dropped')) return ''
    const event = reply.isStream ? eventOf(text) : undefined
    return event ? formatEvent({ ...event, data: replaceValues(event.data, own) }) : replaceValues(text, own)
  })
}
