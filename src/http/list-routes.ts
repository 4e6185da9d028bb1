// The lists that a developer key reads, and deciding many approvals at once.
import { Router } from 'express'
import { decideMany } from '../approvals/decide-many.js'
import { keyReviewer } from '../approvals/entitlement.js'
import { reviewerViews } from '../approvals/views.js'
import { approvalsQuery } from '../protocol/approval-list.js'
import { eventsQuery } from '../protocol/event.js'
import { authenticate, readBody, readQuery } from './request.js'
import type { Services } from './services.js'

export function listRoutes({ reads, auditLog, keyring, browseApprovals, decide }: Services): Router {
  const router = Router()

  router.get('/api/workspace/firewall/approvals', async (request, response) => {
    const { workspaceId } = await authenticate(keyring, request, 'developer')
    const query = readQuery(approvalsQuery, request)
    const { approvals, nextCursor, total } = await browseApprovals(workspaceId, query)
    response.json({ approvals: await reviewerViews(reads, approvals), next_cursor: nextCursor, total })
  })

  router.post('/api/workspace/firewall/approvals/decisions', async (request, response) => {
    const principal = await authenticate(keyring, request, 'developer')
    const { ids, ...chosen } = await readBody('decisions', request, principal)
    const decision = { ...chosen, workspaceId: principal.workspaceId, reviewer: keyReviewer(principal) }
    response.json({ results: await decideMany(ids, (id) => decide({ ...decision, id })) })
  })

  router.get('/api/workspace/firewall/events', async (request, response) => {
    const { workspaceId } = await authenticate(keyring, request, 'developer')
    response.json(await auditLog.list(workspaceId, readQuery(eventsQuery, request)))
  })

  return router
}
