// An approval's page has either the form that decides it, or what was decided.

import type { JSX } from 'preact'
import type { Approval } from '../../../core/approvals/approval.js'
import type { TrackedApproval } from '../../../core/approvals/read.js'
import { isIrreversible } from '../../../core/present/irreversible.js'
import { plainText } from '../../../core/present/sections.js'
import { isUnseen, whyUnchanged } from '../../../core/present/status.js'
import type { ShownCall, ShownWithChoices } from '../../../core/present/views.js'
import { agentView } from '../../../core/present/views.js'
import { standingOffer } from '../../../core/review/coverage.js'
import { editInputs } from '../../../core/review/edits.js'
import { Refusal } from '../../../protocol/errors.js'
import { MAX_REASON_LENGTH } from '../../../protocol/schemas/approval.js'
import { may } from '../access/rights.js'
import type { ConsoleSession } from '../access/session.js'
import { Card } from '../components/display.js'
import { sentence } from '../components/format.js'
import { Confirm, DraftForm, Field } from '../forms/controls.js'
import { approvalPath, type Place } from '../lists/place.js'
import { Sections } from './call.js'

interface DecisionProps {
  session: ConsoleSession
  approval: Approval
  shown: ShownWithChoices
  typedReason: string | undefined
  objections: Record<'cannotApprove' | 'cannotReject', string | undefined>
  queue: Place
}

export function DecisionForm(props: DecisionProps): JSX.Element {
  const { session, approval, shown, typedReason, queue } = props
  const decides = may(session, 'decide')
  return (
    <Card title={decides ? 'Your decision' : 'Waiting for a decision'}>
      <div id="votes" class="stack" data-live>
        <Sections of={shown.status} />
      </div>
      {decides && (
        <DraftForm
          session={session}
          action={`/console/approvals/${approval.id}`}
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
function Buttons({ approval, shown: { choices }, objections, queue }: DecisionProps): JSX.Element {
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

export function Result({ shown: { view, status }, queue }: { shown: ShownCall; queue: Place }): JSX.Element {
  const next = view.amendment?.approval_id ?? (isUnseen(view) && view.standing_id)
  return (
    <Card title="Result">
      <div class="stack" role="status">
        <Sections of={status} />
      </div>
      {next && (
        <p>
          <a href={approvalPath(next, queue)}>
            Open the {view.amendment ? 'changed call' : 'standing approval'}
          </a>
        </p>
      )}
    </Card>
  )
}

export function whyTooLate(approval: TrackedApproval, { principal }: ConsoleSession): string {
  return plainText(whyUnchanged(agentView(approval), principal.actor))
}
