// Reading and rewriting a model's reply. These functions are pure, so that a large one can go to a worker thread.

import type { ProposedCall } from '../../../core/gate/settle.js'
import { Refusal } from '../../../protocol/errors.js'
import { applyEdits, type Edit } from '../../../protocol/outline.js'
import { formatEvent } from '../../http/responder.js'
import { addTo, type FormatName, type Meaning, type Spot, type ToolCall } from '../formats/format.js'
import { FORMATS } from '../formats/formats.js'
import { at, has, isObject, listAt, type Place, readDocument, unreadable } from './document.js'
import { eventOf, unpack } from './frames.js'

const MAX_CALLS = 256
export const DONE = '[DONE]'
const PINGS: unknown[] = ['ping', 'keepalive']

export interface ModelReply {
  format: FormatName
  isStream: boolean
  /** The earlier frames of a long stream, in packed runs. */
  packed?: string[]
  /** The other frames of a stream, or the one body. */
  parts: string[]
  /** How many of the frames went to the agent before the first call. */
  flowed?: number
  /** The usage that was taken out of the frames, because the agent did not ask for it. */
  hiddenUsage?: object
}

/** What a reply says of its cost, in the provider's own words. A stream says it in several events. */
export interface Bill {
  model?: unknown
  service_tier?: unknown
  usage?: Record<string, unknown>
  /** How many characters of output the relay has seen. */
  written?: number
}

interface ReadFrame extends Omit<Meaning, 'delta'> {
  /** How many characters the frame adds to the model's output. */
  written?: number
  /** The frame as the agent is to get it. */
  text: string
  hasData?: boolean
  isPing?: boolean
  bill?: Bill
}

function billIn(format: FormatName, document: Place): Bill | undefined {
  const { model, service_tier, usage } = Object(FORMATS[format].billOf(document).value)
  return isObject(usage) ? { model, service_tier, usage } : undefined
}

function lengthOf(value: unknown): number {
  if (typeof value === 'string') return value.length
  return Object.values(value ?? {}).reduce((sum: number, member) => sum + lengthOf(member), 0)
}

export function readFrame(input: { format: FormatName; frame: string; hidesUsage: boolean }): ReadFrame {
  const { format, frame, hidesUsage } = input
  const event = eventOf(frame)
  if (!event) return { text: frame }
  if (event.data === DONE) return { text: frame, hasData: true, isLast: format === 'chat' }
  const document = readDocument(event.data, 'an event')
  const { delta, ...meaning } = FORMATS[format].meaningOf(document)
  const isPing = PINGS.includes(at(document, 'type').value)
  const read = {
    text: frame,
    hasData: true,
    isPing,
    bill: billIn(format, document),
    written: lengthOf(delta),
    ...meaning,
  }
  if (event.event === 'error') return { ...read, isError: true }
  if (format !== 'chat' && ![undefined, 'message', at(document, 'type').value].includes(event.event)) {
    unreadable("an event's name is not its type")
  }
  if (!hidesUsage || !Object.hasOwn(Object(document.value), 'usage')) return read
  if (has(document, 'usage') && !meaning.isError && !listAt(document, 'choices').length)
    return { ...read, text: '' }
  const data = document.document.isCompact
    ? JSON.stringify(Object.assign(Object(document.value), { usage: undefined }))
    : applyEdits({ text: event.data, edits: [[['usage'], undefined]] })
  return { ...read, text: formatEvent({ ...event, data }) }
}

/** Also drops the spots, of which a long call has one for each fragment. `rewrite` finds them again if it needs them. */
function checked(calls: ToolCall[]): ProposedCall[] {
  if (calls.length > MAX_CALLS) unreadable(`it has more calls than the limit of ${MAX_CALLS}`)
  if (calls.some(({ id }) => !id)) unreadable('a call has no id')
  if (new Set(calls.map(({ id }) => id)).size < calls.length) unreadable('two calls have the same id')
  return calls.map(({ spots: _spots, ...call }) => call)
}

export const allParts = ({ packed = [], parts }: ModelReply): string[] => [
  ...packed.flatMap(unpack),
  ...parts,
]

export function eventsIn(frames: string[]): Place[] {
  return frames.flatMap((frame, part) => {
    const { data = DONE } = eventOf(frame) ?? {}
    return data === DONE ? [] : [readDocument(data, 'an event', part)]
  })
}

function callsOfFrames({ format, flowed = 0 }: ModelReply, frames: string[]): ToolCall[] {
  const calls = FORMATS[format].callsOfStream(eventsIn(frames))
  if (calls.some(({ spots }) => spots.some(({ part }) => part < flowed))) unreadable('a call began as text')
  return calls.length ? calls : unreadable('a fragment belongs to no call')
}

/** For a stream in which some event may be part of a call. */
export function readStream(reply: ModelReply): ProposedCall[] {
  return checked(callsOfFrames(reply, allParts(reply)))
}

/** The frames without those of a call that was cut off. The agent still learns that the tokens ran out. */
export function withoutCutOffCall(reply: ModelReply): { parts: string[]; hasCall: boolean } | undefined {
  const { cutOffCall, meaningOf } = FORMATS[reply.format]
  const parts = allParts(reply)
  const cut = cutOffCall?.ofStream(eventsIn(parts)) ?? []
  if (cut.length === 0) return undefined
  for (const { document } of cut) parts[document.part] = ''
  return { parts, hasCall: eventsIn(parts).some((event) => meaningOf(event).isCall) }
}

/** An unreadable call is returned as `fault` and not thrown, because the reply's bill is needed all the same. */
export function readBody(input: { format: FormatName; text: string }): {
  bill?: Bill
  calls: ProposedCall[]
  fault?: string
  /** The body to send instead, if a call that was cut off is left out. */
  text?: string
} {
  const document = readDocument(input.text, 'it')
  const bill = billIn(input.format, document)
  try {
    const cut = FORMATS[input.format].cutOffCall?.ofReply(document)
    const text = cut && applyEdits({ text: input.text, edits: [[cut.path, undefined]] })
    if (text)
      return { bill, text, calls: checked(FORMATS[input.format].callsOfReply(readDocument(text, 'it'))) }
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
export function rewrite({ reply, calls }: { reply: ModelReply; calls: ProposedCall[] }): string[] {
  const parts = allParts(reply)
  const originals = reply.isStream
    ? callsOfFrames(reply, parts)
    : FORMATS[reply.format].callsOfReply(readDocument(parts.join(''), 'it'))
  const edits = new Map<number, Edit[]>()
  for (const call of calls) {
    const { spots } = originals.find(({ id }) => id === call.id) ?? unreadable('a changed call is not in it')
    for (const { part, path, becomes } of spots) {
      if (becomes === 'dropped') parts[part] = ''
      else addTo(edits, part, [path, jsonFor(becomes, call.arguments)])
    }
  }
  return parts.map((text, part) => {
    const own = edits.get(part)
    if (!own || !text) return text
    const event = reply.isStream ? eventOf(text) : undefined
    const data = applyEdits({ text: event?.data ?? text, edits: own })
    return event ? formatEvent({ ...event, data }) : data
  })
}

export const sizeOf = ({ packed = [], parts }: ModelReply): number =>
  [...packed, ...parts].reduce((sum, part) => sum + part.length, 0)

/** The size that decides whether a thread reads the reply. Packed frames can inflate to any length, so count as large. */
export const workOf = (reply: ModelReply): number =>
  reply.packed?.length ? Number.POSITIVE_INFINITY : sizeOf(reply)
