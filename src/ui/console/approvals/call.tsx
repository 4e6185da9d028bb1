// A held call is shown whole, in the order of its Slack card.
import type { JSX } from 'preact'
import type { Approval } from '../../../core/approvals/approval.js'
import type { ShownCall } from '../../../core/present/views.js'
import { normalize } from '../../../protocol/json.js'
import type { MadeChange } from '../../../protocol/schemas/approval.js'
import { visible, visibleLines } from '../../../protocol/text.js'
import { Badge, Card, Facts } from '../components/display.js'
import { approvalPath } from '../lists/place.js'

/** A page is rendered in one go, so one that shows many calls whole holds no more of their arguments than this. */
export const MAX_SHOWN_BYTES = 4 * 1024 * 1024

const CAN_BE_UNDONE = {
  reversible: 'Yes, reversible',
  compensable: 'Only by a compensating action',
  irreversible: <Badge of="irreversible">No, irreversible</Badge>,
}

export function CallHeading({ approval: { agent, bound } }: { approval: Approval }): JSX.Element {
  return (
    <>
      <bdi>{agent}</bdi> <span class="muted">asked to run</span> <code>{bound.tool_name}</code>
    </>
  )
}

interface CallProps {
  approval: Approval
  shown: ShownCall
  /** A page with several calls gives each its own. */
  argumentsId?: string
}

export function Call({ approval, shown, argumentsId = 'arguments' }: CallProps): JSX.Element {
  const { ruling, bound } = approval
  return (
    <Card title="The call">
      <Facts
        rows={[
          ['Target', shown.target],
          ["Target, by the agent's own claim", shown.claimedTarget],
          ['Can it be undone', ruling.reversibility ? CAN_BE_UNDONE[ruling.reversibility] : 'Unknown'],
          ['Compensation', ruling.compensation],
          ['Risk', ruling.risk ? <Badge of={ruling.risk} /> : 'Not rated'],
        ]}
      />
      {shown.warnings.map((warning) => (
        <p class="note warn">
          <b>Warning.</b> {warning}
        </p>
      ))}
      <Arguments id={argumentsId} args={shown.arguments} />
      {shown.origin && (
        <div class="note stack">
          <p>
            <bdi>{shown.origin.changedBy}</bdi> changed{' '}
            <a href={approvalPath(shown.origin.id)}>what the agent sent</a>:
          </p>
          <Changes changes={shown.origin.changes} />
        </div>
      )}
      <Facts
        rows={[
          ['Masked', shown.masked.join(', ') || null],
          ['Held because', ruling.because],
          ['Found', shown.found.join('; ') || null],
        ]}
      />
      <AgentNotes notes={approval.agentNotes} />
      <Facts
        rows={[
          ['Skill', bound.skill_name],
          ['Tool version', bound.tool_version],
          ['Run id', bound.run_id],
          ['Call id', bound.call_id],
          ['On behalf of', bound.on_behalf_of],
        ]}
      />
    </Card>
  )
}

/** Old and new, as JSON. */
export function Changes({ changes }: { changes: MadeChange[] }): JSX.Element {
  return (
    <ul class="edits">
      {changes.map(({ path, was, value }) => (
        <li>
          <code>{visible(path)}</code> from <del>{visible(was)}</del> to{' '}
          <ins>{visible(normalize(value))}</ins>
        </li>
      ))}
    </ul>
  )
}

function Arguments({ id, args }: { id: string; args: ShownCall['arguments'] }): JSX.Element {
  if (args === null) return <p class="note">The arguments were erased at the end of the retention period.</p>
  return (
    <>
      <figure>
        <figcaption>Arguments</figcaption>
        <pre id={id}>{visibleLines(args.indented)}</pre>
      </figure>
      {args.passages.map(({ label, text }) => (
        <figure>
          <figcaption>{label}</figcaption>
          <pre>{visibleLines(text)}</pre>
        </figure>
      ))}
    </>
  )
}

function AgentNotes({ notes }: { notes: Approval['agentNotes'] }): JSX.Element | null {
  const said = [
    { label: 'Reason', text: notes.agent_reason },
    { label: 'Expected result', text: notes.expected_result },
    ...(notes.evidence ?? []).map((text) => ({ label: 'Evidence', text })),
  ].filter(({ text }) => text)
  if (said.length === 0) return null
  return (
    <figure>
      <figcaption>In the agent's own words (not verified)</figcaption>
      <blockquote>
        {said.map(({ label, text }) => (
          <p>
            <b>{label}:</b> <bdi>{visibleLines(text ?? '')}</bdi>
          </p>
        ))}
      </blockquote>
    </figure>
  )
}
