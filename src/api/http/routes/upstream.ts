// The servers whose credentials Holdpoint holds.
import { Router } from 'express'
import { listTools } from '../../../core/upstreams/probe.js'
import { hasRole } from '../../../core/workspaces/keyring.js'
import { notFound } from '../../../protocol/errors.js'
import type { UpstreamTool } from '../../../protocol/schemas/upstream.js'
import { authenticate, readBody, refuseQuery } from '../request.js'
import type { Services } from '../services.js'

const PATH = '/api/workspace/upstreams'

export function upstreamRoutes({ keyring, upstreams, upstreamClient }: Services): Router {
  const router = Router()

  router.get(PATH, async (request, response) => {
    const reader = await authenticate(keyring, request, 'viewer')
    refuseQuery(request)
    response.json({ upstreams: await upstreams.list(reader.workspaceId, hasRole(reader, 'admin')) })
  })

  router
    .route(`${PATH}/:name`)
    .put(async (request, response) => {
      const admin = await authenticate(keyring, request, 'admin')
      response.json(
        await upstreams.put(admin, request.params.name, await readBody('upstream', request, admin)),
      )
    })
    .delete(async (request, response) => {
      await upstreams.remove(await authenticate(keyring, request, 'admin'), request.params.name)
      response.status(204).end()
    })

  router.get(`${PATH}/:name/tools`, async (request, response) => {
    const { workspaceId } = await authenticate(keyring, request, 'admin')
    const upstream = await upstreams.read(workspaceId, request.params.name)
    if (upstream.kind !== 'mcp') throw notFound('MCP upstream')
    // Where a server gives no hint, MCP assumes the worst.
    const tools = (await listTools(upstreamClient, upstream)).map(
      ({ name, description = null, annotations }): UpstreamTool => ({
        name,
        description,
        read_only_hint: annotations?.readOnlyHint ?? false,
        destructive_hint: !annotations?.readOnlyHint && (annotations?.destructiveHint ?? true),
      }),
    )
    response.json({ tools })
  })

  return router
}
