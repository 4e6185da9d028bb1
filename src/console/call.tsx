// A held call, whole, in the order of its Slack card.
import type { JSX } from 'preact'
import type { Approval } from '../approvals/approval.js'
import type { ShownCall } from '../approvals/views.js'
import { formatPath, type Path } from '../policy/path.js'
import { indent, isJsonObject, type Json, normalize, sortedEntries } from '../protocol/json.js'
import { visibleLines } from '../protocol/text.js'
import { Badge, Card, Facts } from './parts.js'
import { brief } from './words.js'

/** Indenting deeply nested arguments can multiply their size by sixty. */
const MAX_INDENTED_LENGTH = 3_000_000
const MAX_PASSAGES = 20

const CAN_BE_UNDONE = {
  reversible: 'Yes, reversible',
  compensable: 'Only by a compensating action',
  irreversible: <Badge of="irreversible">No, irreversible</Badge>,
}

export function Call({ approval, shown }: { approval: Approval; shown: ShownCall }): JSX.Element {
  const { grounds, bound } = approval
  return (
    <Card title="The call">
      <Facts
        rows={[
          ['Target', shown.target],
          ["Target, by the agent's own claim", bound.target],
          ['Can it be undone', grounds.reversibility ? CAN_BE_UNDONE[grounds.reversibility] : 'Unknown'],
          ['Compensation', grounds.compensation],
          ['Risk', grounds.risk ? <Badge of={grounds.risk} /> : 'Not rated'],
        ]}
      />
      {shown.warnings.map((warning) => (
        <p class="note warn">
          <b>Warning.</b> {warning}
        </p>
      ))}
      <Arguments args={shown.arguments} />
      <Facts
        rows={[
          ['Masked', shown.masked.join(', ') || null],
          ['Held because', grounds.because],
        ]}
      />
      <AgentWords words={approval.words} />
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

function Arguments({ args }: { args: Json }): JSX.Element {
  if (args === null) return <p class="note">The arguments were erased at the end of the retention period.</p>
  const indented = indent(args)
  return (
    <>
      <figure>
        <figcaption>Arguments</figcaption>
        <pre id="arguments">
          {visibleLines(indented.length > MAX_INDENTED_LENGTH ? normalize(args) : indented)}
        </pre>
      </figure>
      {passagesIn(args, [], []).map(({ path, text }) => (
        <figure>
          <figcaption>{brief(formatPath(path), 100)}, with its line breaks</figcaption>
          <pre>{visibleLines(text.replace(/\r(?=\n)/g, '').replaceAll('\t', '    '))}</pre>
        </figure>
      ))}
    </>
  )
}

interface Passage {
  path: Path
  text: string
}

/** The strings of several lines, such as SQL or an email, which are hard to read as JSON. */
function passagesIn(value: Json, path: Path, found: Passage[]): Passage[] {
  if (typeof value === 'string') {
    if (value.length > 40 && value.includes('\n')) found.push({ path, text: value })
  } else if (Array.isArray(value) || isJsonObject(value)) {
    for (const [step, member] of Array.isArray(value) ? value.entries() : sortedEntries(value)) {
      if (found.length < MAX_PASSAGES) passagesIn(member, [...path, step], found)
    }
  }
  return found
}

function AgentWords({ words }: Pick<Approval, 'words'>): JSX.Element | null {
  const said = [
    { label: 'Reason', text: words.agent_reason },
    { label: 'Expected result', text: words.expected_result },
    ...(words.evidence ?? []).map((text) => ({ label: 'Evidence', text })),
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
