import { type Request, type Response, Router } from 'express'
import { applyPolicy, countVoided } from '../../../core/gate/policy/policy-change.js'
import { listPolicyVersions, readPolicy } from '../../../core/workspaces/policies.js'
import { withBody } from '../../../platform/threads/intake.js'
import { checkPolicy, yamlOfPolicy } from '../../../policy/document/check.js'
import { notFound, Refusal } from '../../../protocol/errors.js'
import { policyQuery } from '../../../protocol/schemas/workspace.js'
import { decodeText } from '../../../protocol/text.js'
import { authenticate, readQuery } from '../request.js'
import type { Services } from '../services.js'

/** The stored JSON is spliced in as text, so that its long numbers stay exact. */
function sendJson(response: Response, fields: object, json: string): void {
  response.type('json').send(`${JSON.stringify(fields).slice(0, -1)},"policy":${json}}`)
}

/** The version in `If-Match`, bare or as the ETag that a read gave. */
function baseVersionOf(request: Request): number | undefined {
  const header = request.get('If-Match')
  if (header === undefined || header === '*') return undefined
  const version = /^(?:W\/)?("?)(\d{1,9})\1$/.exec(header)?.[2]
  if (version) return Number(version)
  throw new Refusal('conflict', 'If-Match names no version; send the number of the one in force', 412)
}

export function policyRoutes(services: Services): Router {
  const { store, reads, keyring } = services
  const router = Router()

  async function sendPolicy(request: Request, response: Response, wanted?: string): Promise<void> {
    const { workspaceId } = await authenticate(keyring, request, 'viewer')
    if (wanted !== undefined && !/^\d{1,9}$/.test(wanted)) throw notFound('policy version')
    const policy = await readPolicy(store.db, workspaceId, wanted === undefined ? undefined : Number(wanted))
    const { version, json } = policy
    response.vary('Accept').set('ETag', `"${version}"`)
    if (request.accepts('json', 'application/yaml') !== 'application/yaml')
      sendJson(response, { version }, json)
    else response.type('application/yaml').send(await yamlOfPolicy(workspaceId, policy))
  }

  router
    .route('/api/workspace/firewall/policy')
    .get((request, response) => sendPolicy(request, response))
    .put(async (request, response) => {
      const { dry_run } = readQuery(policyQuery, request)
      const author = await authenticate(keyring, request, dry_run ? 'developer' : 'admin')
      const { workspaceId, tokenHash } = author
      const format = /yaml/i.test(request.get('content-type') ?? '') ? 'yaml' : 'json'
      const policy = await withBody(request, tokenHash, (bytes) =>
        checkPolicy(workspaceId, { text: decodeText(bytes, 'the policy'), format }),
      )
      if (dry_run) {
        return sendJson(
          response,
          { dry_run, cancelled: await countVoided(reads, workspaceId, policy) },
          policy.json,
        )
      }
      const { json, ...applied } = await applyPolicy(services, author, policy, baseVersionOf(request))
      sendJson(response, applied, json)
    })

  router.get('/api/workspace/firewall/policy/versions', async (request, response) => {
    const { workspaceId } = await authenticate(keyring, request, 'viewer')
    response.json({ versions: await listPolicyVersions(reads.db, workspaceId) })
  })

  router.get('/api/workspace/firewall/policy/versions/:version', (request, response) =>
    sendPolicy(request, response, request.params.version),
  )

  return router
}
