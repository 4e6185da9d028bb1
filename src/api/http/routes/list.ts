// The lists that a developer key reads, and deciding many approvals at once.
import { Router } from 'express'
import type { CountedPage } from '../../../core/approvals/list/list.js'
import { reviewerViews } from '../../../core/present/views.js'
import { decideMany } from '../../../core/review/decide-many.js'
import { keyReviewer } from '../../../core/review/entitlement.js'
import type { Store } from '../../../platform/db/store.js'
import { sendPieces } from '../../../platform/threads/outflow.js'
import { approvalsQuery } from '../../../protocol/schemas/approval-list.js'
import { eventsQuery } from '../../../protocol/schemas/event.js'
import { authenticate, readBody, readQuery } from '../request.js'
import type { Services } from '../services.js'

/** Small approvals are written together, because each write has its cost. */
const PIECE_LENGTH = 256 * 1024

/** A page can be 16 MiB, which would hold up other requests if it were written at once. */
async function* jsonOf(reads: Store, { approvals, nextCursor, total }: CountedPage): AsyncGenerator<string> {
  let [piece, separator] = ['{"approvals":[', '']
  for await (const view of reviewerViews(reads, approvals)) {
    piece += separator + JSON.stringify(view)
    separator = ','
    if (piece.length < PIECE_LENGTH) continue
    yield piece
    piece = ''
  }
  yield `${piece}],"next_cursor":${JSON.stringify(nextCursor)},"total":${total}}`
}

export function listRoutes({ reads, auditLog, keyring, browseApprovals, decide }: Services): Router {
  const router = Router()

  router.get('/api/workspace/firewall/approvals', async (request, response) => {
    const { workspaceId } = await authenticate(keyring, request, 'auditor')
    const page = await browseApprovals(workspaceId, readQuery(approvalsQuery, request))
    await sendPieces(response.type('json'), jsonOf(reads, page))
  })

  router.post('/api/workspace/firewall/approvals/decisions', async (request, response) => {
    const principal = await authenticate(keyring, request, 'developer')
    const { ids, ...chosen } = await readBody('decisions', request, principal)
    const decision = { ...chosen, workspaceId: principal.workspaceId, reviewer: keyReviewer(principal) }
    response.json({ results: await decideMany(ids, (id) => decide({ ...decision, id })) })
  })

  router.get('/api/workspace/firewall/events', async (request, response) => {
    const { workspaceId } = await authenticate(keyring, request, 'auditor')
    response.json(await auditLog.list(workspaceId, readQuery(eventsQuery, request)))
  })

  return router
}
