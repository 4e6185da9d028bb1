import { type Response, Router } from 'express'
import { applyPolicy, countVoided } from '../gate/policy-change.js'
import { loadPolicy } from '../policy/load.js'
import { notFound } from '../protocol/errors.js'
import { decodeText } from '../protocol/text.js'
import { policyQuery } from '../protocol/workspace.js'
import { listPolicyVersions, readPolicy } from '../workspaces/policies.js'
import { authenticate, readBytes, readQuery } from './request.js'
import type { Services } from './services.js'

/** The stored JSON is spliced in as text, so that its long numbers stay exact. */
function sendPolicy(
  response: Response,
  { json, ...fields }: { json: string; [field: string]: unknown },
): void {
  response.type('json').send(`${JSON.stringify(fields).slice(0, -1)},"policy":${json}}`)
}

export function policyRoutes(services: Services): Router {
  const { store, keyring } = services
  const router = Router()

  router
    .route('/api/workspace/firewall/policy')
    .get(async (request, response) => {
      const { workspaceId } = await authenticate(keyring, request, 'viewer')
      sendPolicy(response, { ...(await readPolicy(store.db, workspaceId)) })
    })
    .put(async (request, response) => {
      const { dry_run } = readQuery(policyQuery, request)
      const author = await authenticate(keyring, request, dry_run ? 'developer' : 'admin')
      const format = /yaml/i.test(request.get('content-type') ?? '') ? 'yaml' : 'json'
      const loaded = loadPolicy(decodeText(await readBytes(request), 'the policy'), format)
      if (!dry_run) return sendPolicy(response, { ...(await applyPolicy(services, author, loaded)) })
      const cancelled = await countVoided(store, author.workspaceId, loaded.policy)
      sendPolicy(response, { dry_run, cancelled, json: loaded.json })
    })

  router.get('/api/workspace/firewall/policy/versions', async (request, response) => {
    const { workspaceId } = await authenticate(keyring, request, 'viewer')
    response.json({ versions: await listPolicyVersions(store.db, workspaceId) })
  })

  router.get('/api/workspace/firewall/policy/versions/:version', async (request, response) => {
    const { workspaceId } = await authenticate(keyring, request, 'viewer')
    const { version } = request.params
    if (!/^\d{1,9}$/.test(version)) throw notFound('policy version')
    sendPolicy(response, { ...(await readPolicy(store.db, workspaceId, Number(version))) })
  })

  return router
}
