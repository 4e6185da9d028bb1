// The proof: the log's export, the public keys, and the webhooks that carry events away.
import { Router } from 'express'
import { createWebhook, deleteWebhook, listWebhooks } from '../../../core/log/webhooks/webhooks.js'
import { sendPieces } from '../../../platform/threads/outflow.js'
import { authenticate, readBody, refuseQuery } from '../request.js'
import type { Services } from '../services.js'

export function auditRoutes(services: Services): Router {
  const { store, keyring, auditLog, signer } = services
  const router = Router()

  router.get('/.well-known/jwks.json', (_request, response) => {
    response.json(signer.keys)
  })

  router.get('/api/workspace/firewall/audit', async (request, response) => {
    const { workspaceId } = await authenticate(keyring, request, 'auditor')
    await sendPieces(response.type('application/jsonl'), auditLog.export(workspaceId))
  })

  router
    .route('/api/workspace/webhooks')
    .get(async (request, response) => {
      const { workspaceId } = await authenticate(keyring, request, 'admin')
      refuseQuery(request)
      await auditLog.catchUp()
      response.json({ webhooks: await listWebhooks(store.db, workspaceId) })
    })
    .post(async (request, response) => {
      const admin = await authenticate(keyring, request, 'admin')
      response
        .status(201)
        .json(await createWebhook(services, admin, await readBody('webhook', request, admin)))
    })

  router.delete('/api/workspace/webhooks/:id', async (request, response) => {
    await deleteWebhook(store, await authenticate(keyring, request, 'admin'), request.params.id)
    response.status(204).end()
  })

  return router
}
