// The routes for operators: liveness, readiness, metrics and diagnosis.
import { sql } from 'drizzle-orm'
import { Router } from 'express'
import { diagnoseUpstreams } from '../../../core/upstreams/probe.js'
import { keyCheck } from '../../../platform/db/schema/workspaces.js'
import { authenticate, authenticateRoot } from '../request.js'
import type { Services } from '../services.js'

export function healthRoutes(services: Services): Router {
  const { store, keyring, slack, metrics, auditLog, rotation } = services
  const router = Router()
  // This write changes nothing, but it fails where a real one would: on a standby, or when the disk is nearly full.
  const pingDatabase = (): Promise<unknown> => store.db.delete(keyCheck).where(sql`false`)

  router.get('/healthz', (_request, response) => {
    response.json({ status: 'alive' })
  })

  router.get('/readyz', async (_request, response) => {
    await pingDatabase()
    response.json({
      status: 'ready',
      database: 'ok',
      slack: slack.state(),
      old_keys_in_use: rotation.oldKeysInUse(),
    })
  })

  router.get('/metrics', async (request, response) => {
    await authenticateRoot(keyring, request)
    const { contentType, text } = await metrics.render()
    response.type(contentType).send(text)
  })

  router.get('/api/workspace/doctor', async (request, response) => {
    const { workspaceId } = await authenticate(keyring, request, 'admin')
    await pingDatabase()
    const database = { name: 'database', ok: true, detail: 'The database answers, and takes writes.' }
    const others = await Promise.all([
      auditLog.diagnose(workspaceId),
      slack.diagnose(workspaceId),
      diagnoseUpstreams(services, workspaceId),
    ])
    response.json({ checks: [database, ...others.flat()] })
  })

  return router
}
