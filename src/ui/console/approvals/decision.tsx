// An approval's page has either the form that decides it, or what was decided.

import type { JSX } from 'preact'
import { type Approval, approversOf } from '../../../core/approvals/approval.js'
import { isIrreversible } from '../../../core/present/irreversible.js'
import { ownReasonOf } from '../../../core/review/amendment.js'
import type { Choices } from '../../../core/review/choices.js'
import { standingOffer } from '../../../core/review/coverage.js'
import { editInputs } from '../../../core/review/edits.js'
import { describeApprovers } from '../../../protocol/approvers.js'
import { Refusal } from '../../../protocol/errors.js'
import { MAX_REASON_LENGTH } from '../../../protocol/schemas/approval.js'
import { may } from '../access/rights.js'
import type { ConsoleSession } from '../access/session.js'
import { Card, Facts, Quote, Time } from '../components/display.js'
import { cancellation, sentence, utc } from '../components/format.js'
import { Confirm, DraftForm, Field } from '../forms/controls.js'
import { approvalPath, type Place } from '../lists/place.js'
import { Changes } from './call.js'

interface DecisionProps {
  session: ConsoleSession
  approval: Approval
  choices: Choices
  typedReason: string | undefined
  objections: Record<'cannotApprove' | 'cannotReject', string | undefined>
  queue: Place
}

export function DecisionForm(props: DecisionProps): JSX.Element {
  const { session, approval, typedReason, queue } = props
  const decides = may(session, 'decide')
  const { id, votes, expiresAt, ruling } = approval
  const { minApprovals } = ruling.review
  const voters = votes.map(({ actor }) => actor).join(', ')
  return (
    <Card title={decides ? 'Your decision' : 'Waiting for a decision'}>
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
      {decides && (
        <DraftForm
          session={session}
          action={`/console/approvals/${id}`}
          class="stack"
          isEdited={typedReason !== undefined}
        >
          <ReasonField typed={typedReason} />
          {queue && <input type="hidden" name="queue" value={queue} />}
          <Buttons {...props} />
        </DraftForm>
      )}
    </Card>
  )
}

export function ReasonField({ typed }: { typed: string | undefined }): JSX.Element {
  return (
    <Field label="Reason (optional; the agent can read it)">
      <textarea name="reason" rows={2} maxlength={MAX_REASON_LENGTH} value={typed} data-draft />
    </Field>
  )
}

interface ApproveProps {
  needsConfirming: boolean
  label: string
  isDisabled?: boolean
}

export function ApproveButton({ needsConfirming, label, isDisabled }: ApproveProps): JSX.Element {
  const approve = { type: 'submit', name: 'decision', value: 'approved' } as const
  if (isDisabled || !needsConfirming)
    return (
      <button class="approve" {...approve} disabled={isDisabled}>
        {label}
      </button>
    )
  return (
    <>
      {/* Enter in a field presses the form's first submit button, which must not be the one that confirms. */}
      <input type="submit" disabled hidden />
      <Confirm
        id="confirm-approval"
        label={label}
        class="approve"
        title="This cannot be undone"
        consequence="The policy marks this call as irreversible. Once you approve, the agent may run it."
      >
        <button {...approve} class="destroy" formaction="?confirmed=true">
          Approve anyway
        </button>
      </Confirm>
    </>
  )
}

/** Throws if an irreversible call is approved by any other button than the one that confirms. */
export function requireConfirmed(approval: Approval, { confirmed }: { confirmed?: unknown }): void {
  if (isIrreversible(approval) && confirmed !== 'true')
    throw new Refusal('invalid_request', 'this call is irreversible, so approving it needs confirming')
}

/** Changes are typed on a page of their own, where no button approves the call as it was sent. */
function Buttons({ approval, choices, objections, queue }: DecisionProps): JSX.Element {
  const { cannotApprove, cannotReject } = objections
  const link = (page: string, label: string): JSX.Element => (
    <a class="button" href={approvalPath(`${approval.id}/${page}`, queue)}>
      {label}
    </a>
  )
  return (
    <div id="choices" class="stack" data-live={JSON.stringify([cannotApprove, cannotReject])}>
      {cannotApprove && <p class="note">{sentence(cannotApprove)}</p>}
      <div class="buttons">
        <ApproveButton
          needsConfirming={isIrreversible(approval)}
          label="Approve"
          isDisabled={!!cannotApprove}
        />
        <button type="submit" class="danger" name="decision" value="rejected" disabled={!!cannotReject}>
          Reject
        </button>
        {!cannotApprove &&
          editInputs(choices.editable).inputs.length > 0 &&
          link('edit', 'Approve with changes…')}
        {!cannotApprove && standingOffer(approval, choices) && link('standing', 'Approve more like this…')}
      </div>
    </div>
  )
}

/** Every reviewer's reason is shown, because an earlier voter's may be a condition. */
export function Reasons({ approval }: { approval: Approval }): JSX.Element {
  const { votes, state, decidedBy, amendment, coveredBy } = approval
  const reason = state === 'rejected' && ownReasonOf(approval)
  const approved = coveredBy ? 'granted the standing approval' : 'approved'
  return (
    <>
      {votes.map(
        ({ actor, reason }) => reason && <Quote caption={`Why ${actor} ${approved}`} text={reason} />,
      )}
      {reason && (
        <Quote caption={`Why ${decidedBy} ${amendment ? 'changed' : 'rejected'} it`} text={reason} />
      )}
    </>
  )
}

export function Result({ approval, queue }: { approval: Approval; queue: Place }): JSX.Element {
  const { outcome, amendment, coveredBy } = approval
  const summary = outcome?.summary
  return (
    <Card title="Result">
      <p role="status">{resultOf(approval)}</p>
      {amendment && <Changes changes={amendment.changes} />}
      <Reasons approval={approval} />
      {summary && <Quote caption="The outcome, in the agent's own words" text={summary} />}
      {amendment && (
        <p>
          <a href={approvalPath(amendment.approval_id, queue)}>Open the changed call</a>
        </p>
      )}
      {coveredBy && (
        <p>
          <a href={approvalPath(coveredBy, queue)}>Open the standing approval</a>
        </p>
      )}
    </Card>
  )
}

/** A claim only lets the call run, so nothing here says that it ran unless the agent reported that. */
function resultOf(approval: Approval): string {
  const { state, votes, decidedAt, decidedBy, claimedAt, deadline, outcome, reason } = approval
  if (approval.amendment) return `Approved with changes by ${decidedBy}. It will not run as it was sent.`
  if (state === 'rejected') return `Rejected by ${decidedBy}. It will not run.`
  const voters = votes.map(({ actor }) => actor).join(' and ')
  const how = approval.coveredBy
    ? `No person saw this call. A standing approval by ${voters} covered it. `
    : `Approved by ${voters}. `
  const approved = decidedAt ? how : ''
  if (state === 'cancelled') return `${approved}${cancellation(reason)} It will not run.`
  if (state === 'expired')
    return `${approved}It expired ${approved ? 'unused' : 'undecided'}, and will not run.`
  if (outcome) return `${approved}The agent reports that it ${outcome.status}.`
  if (claimedAt) return `${approved}The agent claimed it, and has not reported an outcome.`
  return `${approved}The agent may use it once${deadline ? `, until ${utc(deadline)}` : ''}.`
}

/** Says why a decision changed nothing, given the approval as it stands afterwards. */
export function whyUnchanged({ state, decidedBy, amendment }: Approval, ownActor: string): string {
  if (state === 'pending') return 'you have already voted, and it needs someone else'
  if (state === 'expired') return 'the call had already expired'
  if (state === 'cancelled') return 'the call had already been cancelled'
  return `${decidedBy === ownActor ? 'you' : decidedBy} had already ${amendment ? 'approved it with changes' : `${state} it`}`
}
