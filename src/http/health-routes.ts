// What an operator asks.
import { sql } from 'drizzle-orm'
import { Router } from 'express'
import { authenticate, authenticateRoot } from './request.js'
import type { Services } from './services.js'

export function healthRoutes({ store, keyring, slack, metrics }: Services): Router {
  const router = Router()
  const pingDatabase = (): Promise<unknown> => store.db.execute(sql`select 1`)

  router.get('/healthz', (_request, response) => {
    response.json({ status: 'alive' })
  })

  router.get('/readyz', async (_request, response) => {
    await pingDatabase()
    response.json({ status: 'ready', database: 'ok', slack: slack.state() })
  })

  router.get('/metrics', async (request, response) => {
    await authenticateRoot(keyring, request)
    const { contentType, text } = await metrics.render()
    response.type(contentType).send(text)
  })

  router.get('/api/workspace/doctor', async (request, response) => {
    const { workspaceId } = await authenticate(keyring, request, 'admin')
    await pingDatabase()
    const database = { name: 'database', ok: true, detail: 'The database answers.' }
    response.json({ checks: [database, ...(await slack.diagnose(workspaceId))] })
  })

  return router
}
