// The end of an approval's page: the form that decides it, or what was decided.
import type { JSX } from 'preact'
import { type Approval, approversOf } from '../approvals/approval.js'
import { hasVoted, keyReviewer, objection } from '../approvals/entitlement.js'
import { MAX_REASON_LENGTH } from '../protocol/approval.js'
import { visibleLines } from '../protocol/text.js'
import { Card, Confirm, Facts, Field, Form, Time } from './parts.js'
import type { Visit } from './visit.js'
import { sentence, utc } from './words.js'

const CANCELLATIONS: Record<string, string | undefined> = {
  call_changed: 'The agent changed the call.',
  policy_changed: 'The policy changed.',
  withdrawn: 'The agent withdrew it.',
}

export const needsConfirming = ({ ruling }: Approval): boolean => ruling.reversibility === 'irreversible'

interface DecisionProps {
  visit: Visit
  approval: Approval
  typedReason: string | undefined
}

export function DecisionForm({ visit, approval, typedReason = '' }: DecisionProps): JSX.Element {
  const { id, votes, expiresAt, ruling } = approval
  const { minApprovals } = ruling.review
  const action = `/console/approvals/${id}`
  const reviewer = keyReviewer(visit.principal)
  const cannotApprove =
    objection(approval, reviewer, 'approved') ??
    (hasVoted(approval, reviewer) ? 'you have already approved this call' : undefined)
  const voters = votes.map(({ actor }) => actor).join(', ')
  return (
    <Card title="Your decision">
      <Facts
        rows={[
          ['Who may approve', approversOf(approval).join(', ')],
          [
            'Approvals',
            minApprovals > 1 ? `${votes.length} of ${minApprovals}${voters && ` (${voters})`}` : null,
          ],
          ['Expires', expiresAt ? <Time at={expiresAt} /> : 'Never'],
        ]}
      />
      {cannotApprove && <p class="note">{sentence(cannotApprove)}</p>}
      <Form visit={visit} action={action} class="stack">
        <Field label="Reason (optional; the agent can read it)">
          <textarea name="reason" rows={2} maxlength={MAX_REASON_LENGTH} value={typedReason} />
        </Field>
        <div class="buttons">
          {needsConfirming(approval) && !cannotApprove ? (
            <Confirm
              id="confirm-approval"
              label="Approve"
              class="approve"
              title="This cannot be undone"
              consequence="The policy marks this call as irreversible. Once you approve, the agent may run it."
            >
              <button
                type="submit"
                class="destroy"
                name="decision"
                value="approved"
                formaction={`${action}?confirmed=true`}
              >
                Approve anyway
              </button>
            </Confirm>
          ) : (
            <button type="submit" class="approve" name="decision" value="approved" disabled={!!cannotApprove}>
              Approve
            </button>
          )}
          <button
            type="submit"
            class="danger"
            name="decision"
            value="rejected"
            disabled={!!objection(approval, reviewer, 'rejected')}
          >
            Reject
          </button>
        </div>
      </Form>
    </Card>
  )
}

export function Result({ approval }: { approval: Approval }): JSX.Element {
  const { state, reason, outcome } = approval
  const quotes = [
    { caption: "The reviewer's reason", text: state === 'cancelled' ? null : reason },
    { caption: "The outcome, in the agent's own words", text: outcome?.summary },
  ]
  return (
    <Card title="Result">
      <p>{resultOf(approval)}</p>
      {quotes.map(
        ({ caption, text }) =>
          text && (
            <figure>
              <figcaption>{caption}</figcaption>
              <blockquote>{visibleLines(text)}</blockquote>
            </figure>
          ),
      )}
    </Card>
  )
}

function resultOf({
  state,
  votes,
  decidedAt,
  decidedBy,
  claimedAt,
  deadline,
  outcome,
  reason,
}: Approval): string {
  if (state === 'rejected') return `Rejected by ${decidedBy}. It will not run.`
  const approved = decidedAt ? `Approved by ${votes.map(({ actor }) => actor).join(' and ')}. ` : ''
  if (state === 'cancelled') return `${approved}${CANCELLATIONS[reason ?? '']} It will not run.`
  if (state === 'expired')
    return `${approved}It expired ${approved ? 'unused' : 'undecided'}, and will not run.`
  if (outcome) return `${approved}It ran and ${outcome.status}.`
  if (claimedAt) return `${approved}The agent claimed it, and has not reported an outcome.`
  return `${approved}The agent may use it once${deadline ? `, until ${utc(deadline)}` : ''}.`
}
