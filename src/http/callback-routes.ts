// What the holder of a workspace's signing secret calls.
import { type Request, Router } from 'express'
import { signedReviewer } from '../approvals/entitlement.js'
import { agentView } from '../approvals/views.js'
import { Refusal } from '../protocol/errors.js'
import { SIGNATURE_HEADER } from '../protocol/http.js'
import { ID_PATTERN } from '../protocol/ids.js'
import { sameSecret, signCallback } from '../protocol/signature.js'
import { withBody } from '../threads/intake.js'
import { readSecret } from '../workspaces/settings.js'
import { bodyOf } from './bodies.js'
import type { Services } from './services.js'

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

  router.post('/api/v1/firewall/approvals/:id/callback', async (request, response) => {
    const found = await findApproval(request.params.id)
    const owner = found?.workspaceId ?? ANONYMOUS
    const { approval, body } = await withBody(request, owner, async (bytes) => {
      if (!found || !(await isSigned(request, bytes, found.workspaceId))) throw unsigned()
      return { approval: found, body: await bodyOf('callback', bytes, owner) }
    })
    const { id, workspaceId } = approval
    const { reviewer, ...decision } = body
    const applied = await decide({ ...decision, id, workspaceId, reviewer: signedReviewer(reviewer) })
    response.json({ ...agentView((await findApproval(id)) ?? approval), applied })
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
