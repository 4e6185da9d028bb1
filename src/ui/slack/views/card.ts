import type { KnownBlock } from '@slack/types'
import type { Approval } from '../../../core/approvals/approval.js'
import type { ShownWithChoices } from '../../../core/present/views.js'
import { shorten } from '../../../protocol/text.js'
import { actions, button, bytesOf, context, escapeMarkup, header, section } from './blocks.js'
import { callBlocks, type Detail, headline, showsWholeCall } from './call-blocks.js'
import {
  deadlineOf,
  decidingButtons,
  followingButtons,
  mentionApprovers,
  statusBlocks,
  titleOf,
} from './status.js'

const MAX_MESSAGE_BLOCKS = 50
// Slack is reported to refuse blocks from about 13,000 bytes. A settled card has more room, so that it
// keeps the call when the decision and the outcome are added.
const MAX_PENDING_BYTES = 10_000
export const MAX_SETTLED_BYTES = 12_500

export interface Message {
  text: string
  blocks: KnownBlock[]
}

/** Draws the fullest card that fits, and the smallest one, which is sent if Slack refuses the first. */
export function cardsFor(
  approval: Approval,
  shown: ShownWithChoices,
  publicUrl: string | undefined,
): [Message, Message] {
  const render = (detail: Detail): Message => renderCard(approval, shown, detail, publicUrl)
  const maxBytes = approval.state === 'pending' ? MAX_PENDING_BYTES : MAX_SETTLED_BYTES
  const couldFit = (shown.arguments?.text.length ?? 0) < maxBytes
  const details: Detail[] = couldFit ? ['whole', 'trimmed', 'preview'] : ['preview']
  const smallest = render('minimal')
  for (const detail of details) {
    const card = render(detail)
    if (card.blocks.length <= MAX_MESSAGE_BLOCKS && bytesOf(card.blocks) <= maxBytes) return [card, smallest]
  }
  return [smallest, smallest]
}

/** This leaves out the arguments' hash: beside the rest of the call, it would let a reader guess a masked value. */
export function provenance({ id, policyVersion }: Approval, publicUrl: string | undefined): KnownBlock {
  const link = publicUrl ? ` · <${publicUrl}/console/approvals/${id}|Open in the console>` : ''
  return context(`Approval ${id} · policy version ${policyVersion}${link}`)
}

export function reminderFor(approval: Approval): Message {
  return {
    text: `Reminder: ${nameOf(approval)} is still waiting`,
    blocks: [
      headline(approval, 'still wants to run'),
      section(`*Reminder:* it is waiting for ${mentionApprovers(approval)}. ${deadlineOf(approval)}.`),
    ],
  }
}

const nameOf = ({ bound, agent }: Approval): string =>
  escapeMarkup(shorten(`${bound.tool_name} by ${agent}`, 300))

function renderCard(
  approval: Approval,
  shown: ShownWithChoices,
  detail: Detail,
  publicUrl: string | undefined,
): Message {
  const buttons = decidingButtons(approval, shown.choices, showsWholeCall(detail))
  if (detail === 'trimmed') buttons.push(button('Read the full text', 'review', approval.id))
  if (!showsWholeCall(detail)) {
    buttons.unshift(
      button('Review the whole call', 'review', approval.id, buttons.length ? { style: 'primary' } : {}),
    )
  }
  buttons.push(...followingButtons(approval))
  return {
    text: `${titleOf(approval)}: ${nameOf(approval)}`,
    blocks: [
      header(titleOf(approval)),
      ...callBlocks(approval, shown, detail),
      ...statusBlocks(approval, shown.choices, detail === 'whole' ? 'whole' : 'brief'),
      ...(buttons.length ? [actions(buttons)] : []),
      provenance(approval, publicUrl),
    ],
  }
}
