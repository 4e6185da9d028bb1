// Workspaces, keys and settings.
import { Router } from 'express'
import { createKey, listKeys } from '../../../core/workspaces/keys.js'
import { readSettings, updateSettings } from '../../../core/workspaces/settings.js'
import { createWorkspace, listWorkspaces } from '../../../core/workspaces/workspaces.js'
import { authenticate, authenticateRoot, readBody, refuseQuery } from '../request.js'
import type { Services } from '../services.js'

export function adminRoutes({ store, keyring }: Services): Router {
  const router = Router()

  router
    .route('/api/workspaces')
    .get(async (request, response) => {
      await authenticateRoot(keyring, request)
      response.json({ workspaces: await listWorkspaces(store) })
    })
    .post(async (request, response) => {
      const root = await authenticateRoot(keyring, request)
      const { name } = await readBody('workspace', request, root)
      response.status(201).json(await createWorkspace(store, name, root.actor))
    })

  router
    .route('/api/workspace/keys')
    .get(async (request, response) => {
      const { workspaceId } = await authenticate(keyring, request, 'admin')
      refuseQuery(request)
      response.json({ keys: await listKeys(store, workspaceId) })
    })
    .post(async (request, response) => {
      const admin = await authenticate(keyring, request, 'admin')
      response.status(201).json(await createKey(store, admin, await readBody('key', request, admin)))
    })

  router.delete('/api/workspace/keys/:id', async (request, response) => {
    await keyring.revoke(await authenticate(keyring, request, 'admin'), request.params.id)
    response.status(204).end()
  })

  router
    .route('/api/workspace/firewall/settings')
    .get(async (request, response) => {
      const { workspaceId } = await authenticate(keyring, request, 'viewer')
      response.json(await readSettings(store, workspaceId))
    })
    .put(async (request, response) => {
      const admin = await authenticate(keyring, request, 'admin')
      response.json(await updateSettings(store, admin, await readBody('settings', request, admin)))
    })

  return router
}
