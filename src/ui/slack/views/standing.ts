// A standing approval, on its card and in App Home.
import type { Button, KnownBlock } from '@slack/types'
import type { Approval } from '../../../core/approvals/approval.js'
import { standingOf } from '../../../core/approvals/standing.js'
import { SYSTEM } from '../../../core/log/append.js'
import type { Choices } from '../../../core/review/choices.js'
import { coveredBy, describeCovered, isInForce, usesOf } from '../../../core/review/coverage.js'
import type { StandingInForce, StandingView } from '../../../protocol/schemas/approval.js'
import { plural, shorten } from '../../../protocol/text.js'
import { button, context, facts, header, section, when, who } from './blocks.js'

const MAX_LISTED = 10
const BRIEF_LENGTH = 500

export const endButton = ({ id }: StandingView): Button =>
  button('End the standing approval', 'end_standing', id, { style: 'danger' })

/** A card is not redrawn when the time runs out, so the mrkdwn of one in force stays true afterwards. */
export function standingStatus(standing: StandingView): string {
  const { granted_by, ended_by, expires_at } = standing
  const end = when(new Date(expires_at))
  const used = `${usesOf(standing)} used`
  if (isInForce(standing)) return `*Standing approval* by ${who(granted_by)}, until ${end}: ${used}.`
  const by = ended_by && ended_by !== SYSTEM ? ` by ${who(ended_by)}` : ''
  const isUsedUp = standing.uses === standing.calls
  return `*The standing approval* ${isUsedUp ? 'is used up' : `ended ${end}${by}`}: ${used}.`
}

export function standingBlocks(
  approval: Approval,
  choices: Choices,
  length: 'whole' | 'brief',
): KnownBlock[] {
  const standing = standingOf(approval)
  if (!standing) return []
  // Once the arguments are erased, the values that it required are no longer known.
  const calls = choices.same && `calls ${coveredBy(approval, choices)}`
  return [
    section(standingStatus(standing)),
    ...facts([['Without asking', calls && length === 'brief' ? shorten(calls, BRIEF_LENGTH) : calls]]),
  ]
}

export function standingList(inForce: StandingInForce[]): KnownBlock[] {
  if (inForce.length === 0) return []
  const others = inForce.length - MAX_LISTED
  return [
    { type: 'divider' },
    header('Standing approvals'),
    ...inForce
      .slice(0, MAX_LISTED)
      .flatMap((standing) => [
        ...facts([['Without asking', shorten(`calls ${describeCovered(standing)}`, BRIEF_LENGTH)]]),
        section(standingStatus(standing), endButton(standing)),
      ]),
    ...(others > 0 ? [context(`The console lists ${plural(others, 'other')} too.`)] : []),
  ]
}
