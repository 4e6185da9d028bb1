// What the holder of a workspace's signing secret calls.
import { type Request, Router } from 'express'
import { signedReviewer } from '../approvals/entitlement.js'
import { agentView } from '../approvals/views.js'
import { callbackRequest } from '../protocol/approval.js'
import { Refusal } from '../protocol/errors.js'
import { SIGNATURE_HEADER } from '../protocol/http.js'
import { ID_PATTERN } from '../protocol/ids.js'
import { sameSecret, signCallback } from '../protocol/signature.js'
import { readSecret } from '../workspaces/settings.js'
import { parseBody, readBytes } from './request.js'
import type { Services } from './services.js'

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

  router.post('/api/v1/firewall/approvals/:id/callback', async (request, response) => {
    const bytes = await readBytes(request)
    const approval = await findApproval(request.params.id)
    if (!approval || !(await isSigned(request, bytes, approval.workspaceId))) throw unsigned()
    const { id, workspaceId } = approval
    const { reviewer, ...decision } = parseBody(callbackRequest, bytes)
    const applied = await decide({ ...decision, id, workspaceId, reviewer: signedReviewer(reviewer) })
    response.json({ ...agentView((await findApproval(id)) ?? approval), applied })
  })

  // The same signature over a workspace's id. It decides nothing: `holdpoint doctor` tests the way with it.
  router.post('/api/workspaces/:id/callback-check', async (request, response) => {
    const { id } = request.params
    if (!ID_PATTERN.test(id) || !(await isSigned(request, await readBytes(request), id))) throw unsigned()
    response.status(204).end()
  })

  return router
}
