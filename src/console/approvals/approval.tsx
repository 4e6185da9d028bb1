import { type Request, Router } from 'express'
import type { JSX } from 'preact'
import { deliveryOf } from '../../approvals/delivery.js'
import { keyReviewer } from '../../approvals/entitlement.js'
import type { TrackedApproval } from '../../approvals/read.js'
import { showCall } from '../../approvals/views.js'
import { decisionRequest } from '../../protocol/approval.js'
import { notFound, Refusal } from '../../protocol/errors.js'
import { validate } from '../../protocol/validate.js'
import type { ConsoleSession } from '../access/session.js'
import { Badge, Card, Facts } from '../components/display.js'
import { Page } from '../components/layout.js'
import { Refused } from '../forms/controls.js'
import { fieldsOf, orRefusal } from '../forms/fields.js'
import { formHandler, pageHandler, type Reply } from '../handlers.js'
import type { ConsoleServices } from '../services.js'
import { Call } from './call.js'
import { DecisionForm, needsConfirming, Result, whyUnchanged } from './decision.js'
import { readSteps, Timeline } from './timeline.js'

type ApprovalRequest = Request<{ id: string }>

interface View {
  refusal?: Refusal
  reason?: string
  /** The script that keeps the page fresh has no use for the call, which never changes and can be large. */
  withoutCall?: boolean
}

const pathOf = (id: string): string => `/console/approvals/${id}`

export function approvalRoutes({ reads, findApproval, decide, slack }: ConsoleServices): Router {
  async function findOwn({ principal }: ConsoleSession, id: string): Promise<TrackedApproval> {
    const approval = await findApproval(id)
    if (approval?.workspaceId !== principal.workspaceId) throw notFound('approval')
    return approval
  }

  async function pageFor(session: ConsoleSession, approval: TrackedApproval, view: View): Promise<Reply> {
    const { id, agent, bound, state, outcome } = approval
    const [shown, steps] = await Promise.all([
      view.withoutCall ? undefined : showCall(reads, approval),
      readSteps(reads.db, approval),
    ])
    const isPending = state === 'pending'
    const canChange = isPending || (state === 'approved' && !outcome)
    const heading = (
      <>
        <bdi>{agent}</bdi> <span class="muted">asked to run</span> <code>{bound.tool_name}</code>
      </>
    )
    // The form and the result share an id, so on an open page the result takes the form's place. The form
    // has a fixed revision, so that it is not replaced while someone types in it.
    const decision = (
      <div id="decision" data-live={isPending ? 'form' : ''}>
        {isPending ? (
          <DecisionForm session={session} approval={approval} typedReason={view.reason} />
        ) : (
          <Result approval={approval} />
        )}
      </div>
    )
    const page = (
      <Page
        session={session}
        section="Queue"
        title={bound.tool_name}
        heading={heading}
        aside={
          <p id="state" data-live>
            <Badge of={state} />
          </p>
        }
        refreshFrom={canChange ? `${pathOf(id)}?refresh=true` : undefined}
      >
        <Refused refusal={view.refusal} />
        <div class="columns">
          <div>
            {!isPending && decision}
            {shown && <Call approval={approval} shown={shown} />}
            {isPending && decision}
          </div>
          <div id="history" data-live>
            <Timeline id={id} steps={steps} />
            <Provenance approval={approval} hasSlack={slack.state() !== 'not configured'} />
          </div>
        </div>
      </Page>
    )
    return { page, refusal: view.refusal }
  }

  async function show(session: ConsoleSession, { params, query }: ApprovalRequest): Promise<Reply> {
    return pageFor(session, await findOwn(session, params.id), { withoutCall: query.refresh === 'true' })
  }

  async function submit(session: ConsoleSession, { params, query, body }: ApprovalRequest): Promise<Reply> {
    const { principal } = session
    const before = await findOwn(session, params.id)
    const { id, workspaceId } = before
    const { decision, reason } = fieldsOf(body)
    const applied = await orRefusal(() => {
      const chosen = validate(decisionRequest, { decision, reason })
      if (chosen.decision === 'approved' && needsConfirming(before) && query.confirmed !== 'true') {
        throw new Refusal('invalid_request', 'this call is irreversible, so approving it needs confirming')
      }
      return decide({ ...chosen, id, workspaceId, reviewer: keyReviewer(principal) })
    })
    if (applied === true) {
      const recorded = decision === 'approved' ? 'approval' : 'rejection'
      return { redirect: pathOf(id), notice: `Your ${recorded} is recorded.` }
    }
    const after = await findOwn(session, id)
    const refusal =
      applied || new Refusal('conflict', `nothing changed: ${whyUnchanged(after, principal.actor)}`)
    return pageFor(session, after, { refusal, reason })
  }

  const router = Router()
  router
    .route('/console/approvals/:id')
    .get(pageHandler('developer', show))
    .post(formHandler('developer', submit))
  return router
}

function Provenance({ approval, hasSlack }: { approval: TrackedApproval; hasSlack: boolean }): JSX.Element {
  const { id, policyVersion, argsHash, posted, deliveryError } = approval
  const { state, error } = deliveryOf(posted, deliveryError)
  const card = error ? `failing (${error.replaceAll('_', ' ')})` : state
  return (
    <Card title="Record">
      <Facts
        rows={[
          ['Approval', <code>{id}</code>],
          ['Policy', <a href={`/console/policy/versions/${policyVersion}`}>Version {policyVersion}</a>],
          ['Arguments hash', <code>{argsHash}</code>],
          ['Slack card', hasSlack || posted ? card : 'none, as Slack is not connected'],
        ]}
      />
    </Card>
  )
}
