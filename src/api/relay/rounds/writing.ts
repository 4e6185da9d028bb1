// What the relay writes in a provider's format. These functions are pure, so that large work can go to a worker thread.
import { normalize, parseJson } from '../../../protocol/json.js'
import { applyEdits } from '../../../protocol/outline.js'
import { decodeText } from '../../../protocol/text.js'
import { formatEvent } from '../../http/responder.js'
import type { FormatName, ToolCall } from '../formats/format.js'
import { FORMATS } from '../formats/formats.js'
import { type Place, readDocument, unreadable } from '../reading/document.js'
import { allParts, DONE, eventsIn, type ModelReply } from '../reading/reply.js'
import type { Shape } from '../reading/request.js'
import { chat } from './chat.js'
import type { Dialect, Seam, Turn } from './dialect.js'
import { messages } from './messages.js'
import { responses } from './responses.js'

const DIALECTS: Record<FormatName, Dialect> = { chat, responses, messages }

function frameOf(format: FormatName, data: string): string {
  return formatEvent({ event: format === 'chat' ? undefined : JSON.parse(data).type, data })
}

function wholeOf(reply: ModelReply): Place {
  const parts = allParts(reply)
  return readDocument(reply.isStream ? DIALECTS[reply.format].wholeOf(eventsIn(parts)) : parts.join(''), 'it')
}

/** What the calls of a reply would do, as text to compare. */
function describeCalls(reply: ModelReply): string {
  const { callsOfStream, callsOfReply } = FORMATS[reply.format]
  const calls = reply.isStream ? callsOfStream(eventsIn(allParts(reply))) : callsOfReply(wholeOf(reply))
  const describe = ({ id, name, skill, arguments: args }: ToolCall): string =>
    JSON.stringify([id, name, skill, normalize(parseJson(args || '{}', 'a call'))])
  return calls.map(describe).sort().join()
}

/** Turns a streamed reply into a whole one, or the reverse. Throws unless its calls stay the same. */
export function reshape({ reply, shape }: { reply: ModelReply; shape: Shape }): ModelReply {
  const { format, hiddenUsage } = reply
  let { text } = wholeOf(reply).document
  if (shape === 'stream without usage') text = applyEdits({ text, edits: [[['usage'], undefined]] })
  else if (hiddenUsage) text = applyEdits({ text, edits: [[['usage'], JSON.stringify(hiddenUsage)]] })
  const isStream = shape !== 'whole'
  const parts = isStream
    ? DIALECTS[format].eventsOf(readDocument(text, 'it')).map((data) => frameOf(format, data))
    : [text]
  const reshaped = { format, isStream, parts }
  return describeCalls(reshaped) === describeCalls(reply)
    ? reshaped
    : unreadable('a call differs between a stream and a body')
}

/** `results` are by call id. Undefined unless the model can be given every one of them. */
export function turnOf({
  reply,
  results,
}: {
  reply: ModelReply
  results: [string, string][]
}): Turn | undefined {
  const untold = new Map(results)
  const turn = DIALECTS[reply.format].turnOf(wholeOf(reply), (id) => {
    const result = untold.get(id) ?? ''
    untold.delete(id)
    return result
  })
  return untold.size ? undefined : turn
}

/** The agent's request, with the refused replies and their results at the end of its history. */
export function followUp(input: { format: FormatName; body: Uint8Array; turns: Turn[] }): string {
  const text = decodeText(input.body, 'the body')
  return applyEdits({
    text,
    edits: [DIALECTS[input.format].withTurns(readDocument(text, 'the body'), input.turns)],
  })
}

/** Frames as they go on from a seam, and the seam after them. */
export function splice(input: { format: FormatName; frames: string[]; seam: Seam }): {
  text: string
  seam: Seam
} {
  const [{ format, frames }, seam] = [input, { ...input.seam }]
  const texts = frames.flatMap((frame) => {
    const [event] = eventsIn([frame])
    if (!event) return format === 'chat' || !frame.includes(DONE) ? frame : ''
    return DIALECTS[format].continued(event, seam).map((data) => frameOf(format, data))
  })
  return { text: texts.join(''), seam }
}

/** For a refused stream whose first frames were sent: the frames that close its open text, and the seam after them. */
export function breakOff({ reply, seam }: { reply: ModelReply; seam: Seam | undefined }): {
  text: string
  seam: Seam | undefined
} {
  const { format, flowed = 0 } = reply
  const { meaningOf } = FORMATS[format]
  const frames = allParts(reply)
  const events = eventsIn(frames)
  const sent = events.filter(({ document }) => document.part < flowed)
  if (sent.length === 0) return { text: '', seam }
  const begun = new Set(sent.map((event) => meaningOf(event).opens))
  const rest = events.slice(sent.length).filter((event) => {
    const { isCall, belongsTo } = meaningOf(event)
    return !isCall && belongsTo !== undefined && begun.has(belongsTo)
  })
  const closing = rest.map(({ document }) => frames[document.part] ?? '')
  const spliced = seam
    ? splice({ format, frames: closing, seam })
    : { text: closing.join(''), seam: { shift: 0 } }
  return { text: spliced.text, seam: DIALECTS[format].seamAfter([...sent, ...rest], spliced.seam) }
}
