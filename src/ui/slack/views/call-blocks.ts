// A held call as blocks, for the card and the review modal alike: what will happen, to what, and
// whether it can be undone come first, and provenance last.
import type { KnownBlock } from '@slack/types'
import type { Approval } from '../../../core/approvals/approval.js'
import type { ShownCall } from '../../../core/present/views.js'
import { normalize } from '../../../protocol/json.js'
import type { MadeChange } from '../../../protocol/schemas/approval.js'
import { plural, shorten, visible, visibleLines } from '../../../protocol/text.js'
import { bold, code, context, facts, paragraph, preformatted, quote, section, text, who } from './blocks.js'

/**
 * How much is shown. `whole` is everything. `trimmed` is the whole call, with the commentary around it
 * shortened. `preview` and `minimal` do not show the whole call, so they must not offer Approve.
 */
export type Detail = 'whole' | 'trimmed' | 'preview' | 'minimal'

export const showsWholeCall = (detail: Detail): boolean => detail === 'whole' || detail === 'trimmed'

const PREVIEW_LENGTH = 300
const BRIEF_CHANGES = 3

const REVERSIBILITY = {
  reversible: 'Yes, reversible',
  compensable: 'Only by a compensating action (compensable)',
  irreversible: 'No, irreversible',
  unknown: 'Reversibility unknown',
}

export function headline({ agent, bound }: Pick<Approval, 'agent' | 'bound'>, verb: string): KnownBlock {
  return paragraph(bold(visible(agent)), text(` ${verb} `), code(bound.tool_name))
}

export function callBlocks(approval: Approval, shown: ShownCall, detail: Detail): KnownBlock[] {
  const { ruling, bound } = approval
  const cut = (value: string | null, max: number): string | null => value && shorten(visible(value), max)
  const ofCall = (value: string | null): string | null => (showsWholeCall(detail) ? value : cut(value, 100))
  const comment = (value: string | null): string | null =>
    detail === 'whole' ? value : cut(value, detail === 'minimal' ? 150 : 400)
  return [
    headline(approval, approval.state === 'pending' ? 'wants to run' : 'asked to run'),
    ...facts([
      ['Target', comment(shown.target)],
      ["Target, by the agent's own claim", ofCall(shown.claimedTarget)],
      ['Can it be undone', REVERSIBILITY[ruling.reversibility ?? 'unknown']],
      ['Compensation', comment(ruling.compensation)],
      ['Risk', ruling.risk ?? 'not rated'],
    ]),
    ...facts(shown.warnings.map((warning) => ['⚠️ Warning', warning])),
    ...argumentBlocks(shown.arguments, detail),
    ...(shown.origin
      ? [
          section(`*${who(shown.origin.changedBy)} changed what the agent sent:*`),
          ...changeBlocks(shown.origin.changes, detail === 'whole'),
        ]
      : []),
    ...facts([
      ['Masked', shown.masked.length ? ofCall(shown.masked.join(', ')) : null],
      ['Held because', comment(ruling.because)],
      ['Found', comment(shown.found.join('; ') || null)],
    ]),
    ...agentNoteBlocks(approval, detail),
    ...facts([
      ['Skill', ofCall(bound.skill_name)],
      ['Tool version', ofCall(bound.tool_version)],
      ['Run id', ofCall(bound.run_id)],
      ['Call id', ofCall(bound.call_id)],
    ]),
    ...(bound.on_behalf_of ? [section(`*On behalf of:* <@${bound.on_behalf_of}>`)] : []),
  ]
}

/** Old and new, as JSON. Whoever asks for less than the whole must offer a way to it. */
export function changeBlocks(changes: MadeChange[], isWhole: boolean): KnownBlock[] {
  const cut = (json: string): string => (isWhole ? json : shorten(visible(json), 60))
  const listed = isWhole ? changes : changes.slice(0, BRIEF_CHANGES)
  const others = changes.length - listed.length
  return facts([
    ...listed.map(({ path, was, value }): [string, string] => [
      shorten(visible(path), 100),
      `${cut(was)} → ${cut(normalize(value))}`,
    ]),
    ['And', others ? plural(others, 'other change') : null],
  ])
}

function argumentBlocks(args: ShownCall['arguments'], detail: Detail): KnownBlock[] {
  if (args === null) return [context('The arguments were erased at the end of the retention period.')]
  if (detail === 'whole')
    return [...preformatted(args.indented), ...args.passages.flatMap(({ label, text }) => quote(label, text))]
  if (detail === 'trimmed') return preformatted(args.indented)
  const whole = args.text
  const size = plural(whole.length, 'character')
  const warning = section(
    `*This card does not show the whole call* (${size} of arguments). Review it to see all of it.`,
  )
  if (detail === 'minimal') return [warning]
  return [
    warning,
    ...quote('The arguments begin', shorten(visible(whole.slice(0, PREVIEW_LENGTH + 1)), PREVIEW_LENGTH)),
  ]
}

function agentNoteBlocks({ agentNotes: notes }: Approval, detail: Detail): KnownBlock[] {
  const said = [
    notes.agent_reason && `Reason: ${notes.agent_reason}`,
    notes.expected_result && `Expected result: ${notes.expected_result}`,
    ...(notes.evidence ?? []).map((item) => `Evidence: ${item}`),
  ]
  const all = said.filter(Boolean).join('\n')
  if (detail === 'minimal') return []
  return quote(
    "In the agent's own words (not verified)",
    detail === 'whole' ? all : shorten(visibleLines(all), 300),
  )
}
