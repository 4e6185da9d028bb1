// An approval with changes is stored as a rejection, so that no client runs the call as it was sent.
// People are told what the reviewer did.

import { normalize } from '../../protocol/json.js'
import type { MadeChange } from '../../protocol/schemas/approval.js'
import { shorten } from '../../protocol/text.js'
import type { Approval } from '../approvals/approval.js'

export const AMENDED = 'approved with changes'

export const stateInWords = ({ state, amendment }: { state: string; amendment: object | null }): string =>
  amendment ? AMENDED : state

/** The start of the reason that the agent and the log get. The reviewer's own words follow it. */
export function describeChanges(changes: MadeChange[]): string {
  const each = changes.map(
    ({ path, value, was }) => `${path} from ${shorten(was, 200)} to ${shorten(normalize(value), 200)}`,
  )
  return `${AMENDED}: ${each.join(', ')}`
}

/** The reason that the reviewer of a rejected or changed call typed. */
export function ownReasonOf({ amendment, reason }: Pick<Approval, 'amendment' | 'reason'>): string | null {
  const stated = amendment?.changes.length && describeChanges(amendment.changes)
  return stated && reason?.startsWith(stated) ? reason.slice(`${stated}. `.length) || null : reason
}
