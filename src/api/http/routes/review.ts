// What a developer key reads and decides.
import { Router } from 'express'
import { reviewerViews } from '../../../core/present/views.js'
import { keyReviewer } from '../../../core/review/entitlement.js'
import { notFound } from '../../../protocol/errors.js'
import type { ReviewerView } from '../../../protocol/schemas/approval.js'
import { authenticate, readBody } from '../request.js'
import type { Services } from '../services.js'

export function reviewRoutes({ store, keyring, findApproval, decide }: Services): Router {
  const router = Router()

  async function viewOf(workspaceId: string, id: string): Promise<ReviewerView | undefined> {
    const approval = await findApproval(id)
    if (approval?.workspaceId !== workspaceId) throw notFound('approval')
    return (await reviewerViews(store, [approval]).next()).value
  }

  router
    .route('/api/workspace/firewall/approvals/:id')
    .get(async (request, response) => {
      const { workspaceId } = await authenticate(keyring, request, 'auditor')
      response.json(await viewOf(workspaceId, request.params.id))
    })
    .patch(async (request, response) => {
      const principal = await authenticate(keyring, request, 'developer')
      const [{ workspaceId }, { id }] = [principal, request.params]
      const decision = await readBody('decision', request, principal)
      const applied = await decide({ ...decision, id, workspaceId, reviewer: keyReviewer(principal) })
      response.json({ ...(await viewOf(workspaceId, id)), applied })
    })

  return router
}
