// An approval's page has either the form that decides it, or what was decided.
import type { JSX } from 'preact'
import { type Approval, approversOf } from '../../approvals/approval.js'
import { MAX_REASON_LENGTH } from '../../protocol/approval.js'
import { describeApprovers } from '../../protocol/approvers.js'
import type { ConsoleSession } from '../access/session.js'
import { Card, Facts, Quote, Time } from '../components/display.js'
import { cancellation, sentence, utc } from '../components/format.js'
import { Confirm, DraftForm, Field } from '../forms/controls.js'
import type { Place } from '../lists/place.js'

export const needsConfirming = ({ ruling }: Approval): boolean => ruling.reversibility === 'irreversible'

interface DecisionProps {
  session: ConsoleSession
  approval: Approval
  typedReason: string | undefined
  objections: Record<'cannotApprove' | 'cannotReject', string | undefined>
  queue: Place
}

export function DecisionForm({
  session,
  approval,
  typedReason,
  objections,
  queue,
}: DecisionProps): JSX.Element {
  const { id, votes, expiresAt, ruling } = approval
  const { minApprovals } = ruling.review
  const voters = votes.map(({ actor }) => actor).join(', ')
  return (
    <Card title="Your decision">
      <div id="votes" class="stack" data-live>
        <Facts
          rows={[
            ['Who may approve', describeApprovers(approversOf(approval))],
            [
              'Approvals',
              minApprovals > 1 ? `${votes.length} of ${minApprovals}${voters && ` (${voters})`}` : null,
            ],
            ['Expires', expiresAt ? <Time at={expiresAt} /> : 'Never'],
          ]}
        />
        <Reasons approval={approval} />
      </div>
      <DraftForm
        session={session}
        action={`/console/approvals/${id}`}
        class="stack"
        isEdited={typedReason !== undefined}
      >
        <Field label="Reason (optional; the agent can read it)">
          <textarea name="reason" rows={2} maxlength={MAX_REASON_LENGTH} value={typedReason} data-draft />
        </Field>
        {queue && <input type="hidden" name="queue" value={queue} />}
        <Choices approval={approval} objections={objections} />
      </DraftForm>
    </Card>
  )
}

function Choices({ approval, objections }: Pick<DecisionProps, 'approval' | 'objections'>): JSX.Element {
  const { cannotApprove, cannotReject } = objections
  const approve = { type: 'submit', name: 'decision', value: 'approved' } as const
  return (
    <div id="choices" class="stack" data-live={JSON.stringify([cannotApprove, cannotReject])}>
      {cannotApprove && <p class="note">{sentence(cannotApprove)}</p>}
      <div class="buttons">
        {needsConfirming(approval) && !cannotApprove ? (
          <Confirm
            id="confirm-approval"
            label="Approve"
            class="approve"
            title="This cannot be undone"
            consequence="The policy marks this call as irreversible. Once you approve, the agent may run it."
          >
            <button {...approve} class="destroy" formaction="?confirmed=true">
              Approve anyway
            </button>
          </Confirm>
        ) : (
          <button class="approve" {...approve} disabled={!!cannotApprove}>
            Approve
          </button>
        )}
        <button type="submit" class="danger" name="decision" value="rejected" disabled={!!cannotReject}>
          Reject
        </button>
      </div>
    </div>
  )
}

/** Every reviewer's reason is shown, because an earlier voter's may be a condition. */
export function Reasons({
  approval: { votes, state, decidedBy, reason },
}: {
  approval: Approval
}): JSX.Element {
  return (
    <>
      {votes.map(({ actor, reason }) => reason && <Quote caption={`Why ${actor} approved`} text={reason} />)}
      {state === 'rejected' && reason && <Quote caption={`Why ${decidedBy} rejected it`} text={reason} />}
    </>
  )
}

export function Result({ approval }: { approval: Approval }): JSX.Element {
  const summary = approval.outcome?.summary
  return (
    <Card title="Result">
      <p role="status">{resultOf(approval)}</p>
      <Reasons approval={approval} />
      {summary && <Quote caption="The outcome, in the agent's own words" text={summary} />}
    </Card>
  )
}

/** A claim only lets the call run, so nothing here says that it ran unless the agent reported that. */
function resultOf(approval: Approval): string {
  const { state, votes, decidedAt, decidedBy, claimedAt, deadline, outcome, reason } = approval
  if (state === 'rejected') return `Rejected by ${decidedBy}. It will not run.`
  const approved = decidedAt ? `Approved by ${votes.map(({ actor }) => actor).join(' and ')}. ` : ''
  if (state === 'cancelled') return `${approved}${cancellation(reason)} It will not run.`
  if (state === 'expired')
    return `${approved}It expired ${approved ? 'unused' : 'undecided'}, and will not run.`
  if (outcome) return `${approved}The agent reports that it ${outcome.status}.`
  if (claimedAt) return `${approved}The agent claimed it, and has not reported an outcome.`
  return `${approved}The agent may use it once${deadline ? `, until ${utc(deadline)}` : ''}.`
}

/** Says why a decision changed nothing, given the approval as it stands afterwards. */
export function whyUnchanged({ state, decidedBy }: Approval, ownActor: string): string {
  if (state === 'pending') return 'you have already voted, and it needs someone else'
  if (state === 'expired') return 'the call had already expired'
  if (state === 'cancelled') return 'the call had already been cancelled'
  return `${decidedBy === ownActor ? 'you' : decidedBy} had already ${state} it`
}
