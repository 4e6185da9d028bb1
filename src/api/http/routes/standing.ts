import { Router } from 'express'
import { revokeStanding } from '../../../core/approvals/standing.js'
import { standingsInForce } from '../../../core/present/views.js'
import { keyReviewer } from '../../../core/review/entitlement.js'
import { authenticate, refuseQuery } from '../request.js'
import type { Services } from '../services.js'

export function standingRoutes({ store, reads, keyring }: Services): Router {
  const router = Router()

  router.get('/api/workspace/firewall/standing', async (request, response) => {
    const { workspaceId } = await authenticate(keyring, request, 'auditor')
    refuseQuery(request)
    response.json({ standing: await standingsInForce(reads, workspaceId) })
  })

  router.delete('/api/workspace/firewall/standing/:id', async (request, response) => {
    const principal = await authenticate(keyring, request, 'developer')
    await revokeStanding(store, principal.workspaceId, request.params.id, keyReviewer(principal))
    response.status(204).end()
  })

  return router
}
