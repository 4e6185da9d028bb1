import { type Response, Router } from 'express'
import type { JSX } from 'preact'
import { deliveryOf } from '../../approvals/delivery.js'
import { keyReviewer } from '../../approvals/entitlement.js'
import type { TrackedApproval } from '../../approvals/read.js'
import { showCall } from '../../approvals/views.js'
import { decisionRequest } from '../../protocol/approval.js'
import { notFound, Refusal } from '../../protocol/errors.js'
import { validate } from '../../protocol/validate.js'
import { Call } from '../call.js'
import { DecisionForm, needsConfirming, Result } from '../decision.js'
import { fieldsOf, orRefusal } from '../forms.js'
import { Page, sendPage } from '../layout.js'
import { Badge, Card, Facts, Refused } from '../parts.js'
import type { ConsoleServices } from '../services.js'
import { readSteps, Timeline } from '../timeline.js'
import { admit, redirectWithNotice, type Visit } from '../visit.js'

interface Attempt {
  refusal?: Refusal
  reason?: string
}

export function approvalRoutes({ store, findApproval, decide }: ConsoleServices): Router {
  const router = Router()

  async function findOwn({ principal }: Visit, id: string): Promise<TrackedApproval> {
    const approval = await findApproval(id)
    if (approval?.workspaceId !== principal.workspaceId) throw notFound('approval')
    return approval
  }

  async function show(response: Response, visit: Visit, id: string, attempt: Attempt = {}): Promise<void> {
    const approval = await findOwn(visit, id)
    const [shown, steps] = await Promise.all([showCall(store, approval), readSteps(store.db, approval)])
    const { agent, bound, state } = approval
    const heading = (
      <>
        <bdi>{agent}</bdi> <span class="muted">{state === 'pending' ? 'wants to run' : 'asked to run'}</span>{' '}
        <code>{bound.tool_name}</code>
      </>
    )
    sendPage(
      response,
      <Page
        visit={visit}
        section="Queue"
        title={bound.tool_name}
        heading={heading}
        aside={<Badge of={state} />}
      >
        <Refused refusal={attempt.refusal} />
        <div class="columns">
          <div>
            {state !== 'pending' && <Result approval={approval} />}
            <Call approval={approval} shown={shown} />
            {state === 'pending' && (
              <DecisionForm visit={visit} approval={approval} typedReason={attempt.reason} />
            )}
          </div>
          <div>
            <Timeline id={id} steps={steps} />
            <Provenance approval={approval} />
          </div>
        </div>
      </Page>,
      attempt.refusal,
    )
  }

  router
    .route('/console/approvals/:id')
    .get((request, response) => show(response, admit(response, 'developer'), request.params.id))
    .post(async (request, response) => {
      const visit = admit(response, 'developer')
      const approval = await findOwn(visit, request.params.id)
      const { id, workspaceId } = approval
      const { decision, reason } = fieldsOf(request.body)
      const refusal = await orRefusal(async () => {
        const chosen = validate(decisionRequest, { decision, reason })
        if (
          chosen.decision === 'approved' &&
          needsConfirming(approval) &&
          request.query.confirmed !== 'true'
        ) {
          throw new Refusal('invalid_request', 'this call is irreversible, so approving it needs confirming')
        }
        if (await decide({ ...chosen, id, workspaceId, reviewer: keyReviewer(visit.principal) })) return
        throw new Refusal(
          'conflict',
          'nothing changed: the call had left the queue, or had your vote already',
        )
      })
      if (refusal) return show(response, visit, id, { refusal, reason })
      const recorded = decision === 'approved' ? 'approval' : 'rejection'
      redirectWithNotice(response, `/console/approvals/${id}`, `Your ${recorded} is recorded.`)
    })

  return router
}

function Provenance({ approval }: { approval: TrackedApproval }): JSX.Element {
  const { id, policyVersion, argsHash } = approval
  const delivery = deliveryOf(approval.posted, approval.deliveryError)
  return (
    <Card title="Record">
      <Facts
        rows={[
          ['Approval', <code>{id}</code>],
          ['Policy', <a href={`/console/policy/versions/${policyVersion}`}>Version {policyVersion}</a>],
          ['Arguments hash', <code>{argsHash}</code>],
          ['Slack card', delivery.error ? `failing (${delivery.error})` : delivery.state],
        ]}
      />
    </Card>
  )
}
