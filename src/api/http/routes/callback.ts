// What the holder of a workspace's signing secret calls.
import { type Request, Router } from 'express'
import type { TrackedApproval } from '../../../core/approvals/read.js'
import { revokeStanding } from '../../../core/approvals/standing.js'
import { agentView } from '../../../core/present/views.js'
import { signedReviewer } from '../../../core/review/entitlement.js'
import { readSecret } from '../../../core/workspaces/settings.js'
import { withBody } from '../../../platform/threads/intake.js'
import { Refusal } from '../../../protocol/errors.js'
import { SIGNATURE_HEADER } from '../../../protocol/http.js'
import { ID_PATTERN } from '../../../protocol/ids.js'
import { sameSecret, signCallback } from '../../../protocol/signature.js'
import { type Body, type BodyName, bodyOf } from '../bodies.js'
import type { Services } from '../services.js'

/** Senders who have shown no key and no approval id share one budget of bytes. */
const ANONYMOUS = 'anonymous'

/** One answer for a bad signature, an unknown id and a missing secret, so that none can be told apart. */
const unsigned = (): Refusal =>
  new Refusal('unauthorized', `${SIGNATURE_HEADER} is not a valid signature for this id`)

export function callbackRoutes({ store, findApproval, decide }: Services): Router {
  const router = Router()

  async function isSigned(
    request: Request<{ id: string }>,
    bytes: Buffer,
    workspaceId: string,
  ): Promise<boolean> {
    const secret = await readSecret(store, workspaceId)
    const signature = request.get(SIGNATURE_HEADER) ?? ''
    return secret !== null && sameSecret(signCallback(secret, request.params.id, bytes), signature)
  }

  /** The approval that a request names, and its body, if the request is signed for it. */
  async function readSigned<Name extends BodyName>(
    name: Name,
    request: Request<{ id: string }>,
  ): Promise<{ approval: TrackedApproval; body: Body<Name> }> {
    const approval = await findApproval(request.params.id)
    const owner = approval?.workspaceId ?? ANONYMOUS
    return withBody(request, owner, async (bytes) => {
      if (!approval || !(await isSigned(request, bytes, approval.workspaceId))) throw unsigned()
      return { approval, body: await bodyOf(name, bytes, owner) }
    })
  }

  const answer = async (approval: TrackedApproval, applied: boolean): Promise<object> => ({
    ...agentView((await findApproval(approval.id)) ?? approval),
    target: approval.ruling.maskedTarget ?? approval.bound.target,
    applied,
  })

  router.post('/api/v1/firewall/approvals/:id/callback', async (request, response) => {
    const { approval, body } = await readSigned('callback', request)
    const { id, workspaceId } = approval
    const applied = await decide({ ...body, id, workspaceId, reviewer: signedReviewer(body.reviewer) })
    response.json(await answer(approval, applied))
  })

  router.post('/api/v1/firewall/approvals/:id/end-standing', async (request, response) => {
    const { approval, body } = await readSigned('endStanding', request)
    const applied = await revokeStanding(
      store,
      approval.workspaceId,
      approval.id,
      signedReviewer(body.reviewer),
    )
    response.json(await answer(approval, applied))
  })

  // The same signature over a workspace's id. It decides nothing: `holdpoint doctor` tests the way with it.
  router.post('/api/workspaces/:id/callback-check', async (request, response) => {
    const { id } = request.params
    if (
      !ID_PATTERN.test(id) ||
      !(await withBody(request, ANONYMOUS, (bytes) => isSigned(request, bytes, id)))
    )
      throw unsigned()
    response.status(204).end()
  })

  return router
}
