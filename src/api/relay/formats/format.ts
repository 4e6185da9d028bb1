// What the relay must know of a provider's format to find the calls in a reply.
import type { ErrorAnswer } from '../../../core/gate/settle.js'
import type { JsonPath } from '../../../protocol/outline.js'
import { at, type Place, sourceOf, textAt, unreadable } from '../reading/document.js'

export type FormatName = 'chat' | 'responses' | 'messages'

/** A place in a reply that holds a call's arguments, or a piece of them, and so must change when they do. */
export interface Spot {
  part: number
  path: JsonPath
  /**
   * What is written there: the arguments as JSON, that JSON inside a string, the arguments' `input` member, or an
   * empty string. `dropped` removes the whole event.
   */
  becomes: 'json' | 'string' | 'input' | 'empty' | 'dropped'
}

export interface ToolCall {
  id: string
  name: string
  /** The namespace or toolset of the tool, if it has one. */
  skill?: string
  /** JSON text. */
  arguments: string
  spots: Spot[]
}

/** What one event means for its stream. */
export interface Meaning {
  /** The event is, or may be, part of a call. */
  isCall?: boolean
  isLast?: boolean
  isError?: boolean
  /** The index of the item that the event begins. */
  opens?: unknown
  /** The index of the item that the event continues. Unless an earlier event began that item, it counts as a call. */
  continues?: unknown
  /** The index of the item that the event begins, continues or ends. */
  belongsTo?: unknown
  /** The reply is complete if the provider closes the stream now, even without sending `[DONE]`. */
  mayBeLast?: boolean
  /** For an event that has an item: whether a later request may repeat that item only together with the next item. */
  awaitsNext?: boolean
  /** The model ran out of tokens. */
  isCutOff?: boolean
  /** What the event adds to the model's output. */
  delta?: unknown
}

export interface Format {
  /** Why the request would let a tool run, or be fetched, round the gate. */
  faultOf: (request: Place) => string | undefined
  meaningOf: (event: Place) => Meaning
  /** The object that has `model` and `usage`, in an event or a whole reply. */
  billOf: (document: Place) => Place
  callsOfReply: (reply: Place) => ToolCall[]
  /** Joins the fragments of a whole stream. Where two clients could join them differently, it is unreadable. */
  callsOfStream: (events: Place[]) => ToolCall[]
  /** The body of an error, and the data of an `error` event, as the provider's SDK reads them. */
  wordError: (body: ErrorAnswer) => object
  /** Text that keeps a stream alive, and that clients skip. */
  ping: string
  /** Takes the place of `ping` once the stream has had its first event. */
  laterPing?: string
  /** An event that follows the `error` event, for clients that ignore `error` events. */
  wordFailure?: (body: ErrorAnswer) => string
  /** Where a reply or a stream has a call that the model had no tokens left to finish. */
  cutOffCall?: { ofReply: (reply: Place) => Place | undefined; ofStream: (events: Place[]) => Place[] }
}

export const spotAt = ({ document, path }: Place, becomes: Spot['becomes']): Spot => ({
  part: document.part,
  path,
  becomes,
})

export type Arguments = Pick<ToolCall, 'arguments' | 'spots'>

export const objectArguments = (place: Place): Arguments => ({
  arguments: sourceOf(place),
  spots: [spotAt(place, 'json')],
})

/**
 * Arguments that come as pieces of one string: JSON text, or a custom tool's free text, which the policy sees
 * as `input`. Changed arguments go whole into the first piece.
 */
export function joinedArguments(pieces: Place[], kind: 'string' | 'input'): Arguments {
  const filled = pieces.filter((piece) => textAt(piece))
  const text = filled.map((piece) => textAt(piece)).join('')
  const spotted = filled.length ? filled : pieces.filter(({ value }) => value !== undefined)
  return {
    arguments: kind === 'input' ? JSON.stringify({ input: text }) : text,
    spots: spotted.map((piece, index) => spotAt(piece, index === 0 ? kind : 'empty')),
  }
}

/** An item of a kind that has no name or arguments of its own. */
export function itemAsCall(item: Place): ToolCall {
  const id = textAt(item, 'call_id') || textAt(item, 'id')
  return { id, name: textAt(item, 'type'), ...objectArguments(item) }
}

/** The text that these places hold under `keys`. Empty places are skipped, and the rest must agree. */
export function agreedText(places: Place[], ...keys: string[]): string {
  const [first = '', ...others] = places.map((place) => textAt(place, ...keys)).filter(Boolean)
  if (others.some((other) => other !== first)) unreadable(`a call has more than one "${keys.at(-1) ?? 'id'}"`)
  return first
}

export const typeOf = (place: Place): string => String(at(place, 'type').value)

export function addTo<Key, Value>(groups: Map<Key, Value[]>, key: Key, value: Value): void {
  if (!groups.get(key)?.push(value)) groups.set(key, [value])
}

export const HOSTED_MCP =
  "a hosted MCP tool runs at the provider, round the gate; connect the agent to Holdpoint's MCP gateway instead"
