// What the relay must know of a format to write in it: to ask the model again, and to join or reshape its replies.
import type { Edit } from '../../../protocol/outline.js'
import type { Place } from '../reading/document.js'

/** Where two rounds join in one stream: what the agent already received of refused replies, which the next must continue. */
export interface Seam {
  /** How many blocks or items the stream has had. */
  shift: number
  /** The id that the stream began with, and keeps. */
  id?: string
  /** Responses: those items as JSON text, their ids, the number of the next event, and the latest reply's own id. */
  items?: string[]
  itemIds?: unknown[]
  sequence?: number
  realId?: string
  /** Chat Completions: whether the stream has named its role. */
  hasRole?: boolean
}

/** A refused reply and the results of its calls, as entries of the next request's history. Each is JSON text. */
export interface Turn {
  said: string[]
  results: string[]
}

/** Replies and events are returned as JSON text, so that a long number in a call keeps its digits. */
export interface Dialect {
  /** The reply that a whole stream amounts to. */
  wholeOf: (events: Place[]) => string
  /** The events of a stream that amounts to the reply. */
  eventsOf: (reply: Place) => string[]
  /** Undefined if the format has no way to give one of the calls a result. */
  turnOf: (reply: Place, resultOf: (callId: string) => string) => Turn | undefined
  /** The edit that adds the turns to a request. */
  withTurns: (request: Place, turns: Turn[]) => Edit
  /** The seam once the agent has also had these events. */
  seamAfter: (events: Place[], seam: Seam) => Seam
  /** The events to send in place of `event` after a seam, renumbered to continue it. May update `seam`. */
  continued: (event: Place, seam: Seam) => string[]
}

export const listOf = (entries: string[]): string => `[${entries.join(',')}]`

/** The text that adds the turns to a list. */
export const entriesOf = (turns: Turn[]): string =>
  turns.flatMap(({ said, results }) => [...said, ...results]).join(',')
