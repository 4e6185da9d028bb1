// An approval stores only the reviewer's own words as its reason. For an amended one, these functions add the changes.
import { normalize } from '../../protocol/json.js'
import type { MadeChange } from '../../protocol/schemas/approval.js'
import { shorten } from '../../protocol/text.js'
import type { Approval } from './approval.js'

export const APPROVED_WITH_CHANGES = 'approved with changes'

type Decided = Pick<Approval, 'amendment' | 'reason'>

function withChanges(
  { amendment, reason }: Decided,
  describe: (change: MadeChange) => string,
): string | null {
  if (!amendment) return reason
  const changes = amendment.changes.map(describe).join(', ')
  return `${APPROVED_WITH_CHANGES}${changes && `: ${changes}`}${reason ? `. ${reason}` : ''}`
}

/** The reason that the API gives. Its values go when retention erases the call. */
export const wireReason = (approval: Decided): string | null =>
  withChanges(
    approval,
    ({ path, value, was }) => `${path} from ${shorten(was, 200)} to ${shorten(normalize(value), 200)}`,
  )

/** The reason that an event keeps for good, so it has no value from the call. */
export const loggedReason = (approval: Decided): string | null => withChanges(approval, ({ path }) => path)
