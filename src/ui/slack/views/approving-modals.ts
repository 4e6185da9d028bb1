// The modals that approve with changes, or approve later calls too. Each shows the call above its inputs.
import type { InputBlock, KnownBlock, ModalView, PlainTextOption } from '@slack/types'
import type { Approval } from '../../../core/approvals/approval.js'
import type { ShownWithChoices } from '../../../core/present/views.js'
import { standingOffer } from '../../../core/review/coverage.js'
import { EDIT_HINTS, type EditInput, editInputs } from '../../../core/review/edits.js'
import { shorten, visible } from '../../../protocol/text.js'
import { bytesOf, context, facts, MAX_TEXT_LENGTH, modal, notice, plain, quote, section } from './blocks.js'
import { callBlocks, headline } from './call-blocks.js'
import { PAGE_BYTES } from './review-modal.js'

const MAX_VIEW_BLOCKS = 100

/** What a person submitted, by block id, and what was wrong with it. */
export interface Attempt {
  typed: Record<string, string | undefined>
  problem?: string
}

export const editBlockId = (index: number): string => `value_${index}`

const option = (value: string, label = value): PlainTextOption => ({ value, text: plain(label) })

function choice(id: string, label: string, options: PlainTextOption[], chosen: string): InputBlock {
  const initial_option = options.find(({ value }) => value === chosen)
  return {
    type: 'input',
    block_id: id,
    label: plain(label),
    element: { type: 'radio_buttons', action_id: id, options, initial_option },
  }
}

function textInput(
  id: string,
  label: string,
  text: string | undefined,
  multiline: boolean,
  hint?: string,
): InputBlock {
  return {
    type: 'input',
    block_id: id,
    optional: true,
    label: plain(label),
    ...(hint && { hint: plain(hint) }),
    element: {
      type: 'plain_text_input',
      action_id: id,
      multiline,
      max_length: MAX_TEXT_LENGTH,
      initial_value: text || undefined,
    },
  }
}

function editBlock({ path, kind, initial }: EditInput, id: string, text = initial): InputBlock {
  const label = shorten(visible(path), 200)
  if (kind === 'boolean') return choice(id, label, [option('true'), option('false')], text)
  return textInput(id, label, text, kind === 'lines' || kind === 'escaped', EDIT_HINTS[kind])
}

function approvingModal(
  approval: Approval,
  shown: ShownWithChoices,
  { typed, problem }: Attempt,
  form: { id: string; title: string; blocks: KnownBlock[] },
): ModalView {
  const refusal = facts([['⚠️ Nothing was changed', problem ?? null]])
  const inputs: KnownBlock[] = [
    { type: 'divider' },
    ...form.blocks,
    textInput('reason', 'Reason', typed.reason, true, 'The agent is given these words.'),
    ...(approval.ruling.reversibility === 'irreversible'
      ? [section('⚠️ *This cannot be undone.* The policy marks this call as irreversible.')]
      : []),
  ]
  const call = callBlocks(approval, shown, 'trimmed')
  const fits = refusal.length + call.length + inputs.length <= MAX_VIEW_BLOCKS && bytesOf(call) <= PAGE_BYTES
  // The button that opens this modal is offered only below the whole call.
  const brief = [
    headline(approval, 'wants to run'),
    context('The call that you have just read is too long to repeat here.'),
  ]
  return modal(form.title, [...refusal, ...(fits ? call : brief), ...inputs], {
    callback_id: form.id,
    private_metadata: approval.id,
    submit: plain(form.title),
  })
}

export function editModal(
  approval: Approval,
  shown: ShownWithChoices,
  attempt: Attempt = { typed: {} },
): ModalView {
  const { inputs, tooLong } = editInputs(shown.choices.editable, MAX_TEXT_LENGTH)
  if (inputs.length === 0) return notice('This call has no value that can be changed here.')
  const blocks = [
    section('*The call will run with the values below,* and with the rest as the agent sent it.'),
    ...inputs.map((input, index) => editBlock(input, editBlockId(index), attempt.typed[editBlockId(index)])),
    ...facts([['Too long to change in Slack', shorten(tooLong.join(', '), 500) || null]]),
  ]
  return approvingModal(approval, shown, attempt, { id: 'edit', title: 'Approve with changes', blocks })
}

export function standingModal(
  approval: Approval,
  shown: ShownWithChoices,
  attempt: Attempt = { typed: {} },
): ModalView {
  const offer = standingOffer(approval, shown.choices)
  if (!offer) return notice('A standing approval would cover no call like this one.')
  const durations = offer.durations.map(({ value, label }) => option(value, label))
  const blocks = [
    ...quote('You approve this call, and later ones too', offer.sentence),
    choice('duration', 'For how long?', durations, attempt.typed.duration ?? offer.preselected.value),
  ]
  return approvingModal(approval, shown, attempt, {
    id: 'approve_standing',
    title: 'Approve more like this',
    blocks,
  })
}
