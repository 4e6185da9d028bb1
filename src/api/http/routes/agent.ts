// What a gateway key calls.
import { type Request, Router } from 'express'
import type { TrackedApproval } from '../../../core/approvals/read.js'
import { spentOn } from '../../../core/gate/facts/costs.js'
import { agentView } from '../../../core/present/views.js'
import type { Agent } from '../../../core/workspaces/keyring.js'
import { withBody } from '../../../platform/threads/intake.js'
import { notFound, STATUS_OF } from '../../../protocol/errors.js'
import { APPROVAL_HEADER } from '../../../protocol/http.js'
import { pollQuery } from '../../../protocol/schemas/approval.js'
import { evaluateQuery } from '../../../protocol/schemas/call.js'
import { authenticateAgent, readBody, readQuery } from '../request.js'
import type { Services } from '../services.js'

const ownedBy =
  (agent: Agent) =>
  (approval: TrackedApproval): boolean =>
    approval.workspaceId === agent.workspaceId && approval.agent === agent.name

export function agentRoutes({
  store,
  keyring,
  gate,
  watcher,
  findApproval,
  recordCost,
  metrics,
}: Services): Router {
  const router = Router()
  const agentOf = (request: Request): Promise<Agent> => authenticateAgent(keyring, request)

  router.post('/api/v1/firewall/evaluate', async (request, response) => {
    const agent = await agentOf(request)
    const evaluate = readQuery(evaluateQuery, request).receipt ? gate.evaluateWithReceipt : gate.evaluate
    const answer = await withBody(request, agent.tokenHash, (body) =>
      evaluate(agent, body, request.get(APPROVAL_HEADER)),
    )
    metrics.countVerdict('verdict' in answer ? answer.verdict : 'already_ran')
    response.status('error' in answer ? STATUS_OF[answer.error.code] : 200).json(answer)
  })

  router.get('/api/v1/firewall/approvals/:id', async (request, response) => {
    const agent = await agentOf(request)
    const approval = await watcher.poll({
      id: request.params.id,
      waitSeconds: readQuery(pollQuery, request).wait,
      keyId: agent.tokenHash,
      owns: ownedBy(agent),
      onGone: (release) => response.once('close', release),
    })
    if (!approval) throw notFound('approval')
    response.json(agentView(approval))
  })

  router.post('/api/v1/firewall/approvals/:id/cancel', async (request, response) => {
    const agent = await agentOf(request)
    await gate.withdraw(agent, request.params.id)
    const approval = await findApproval(request.params.id)
    if (!approval || !ownedBy(agent)(approval)) throw notFound('approval')
    response.json(agentView(approval))
  })

  router.post('/api/v1/firewall/outcomes', async (request, response) => {
    const agent = await agentOf(request)
    const report = await readBody('outcome', request, agent)
    response.json({ id: report.id, outcome: await gate.report(agent, report) })
  })

  router.post('/api/v1/firewall/costs', async (request, response) => {
    const agent = await agentOf(request)
    const { run_id = null, cents, id = null } = await readBody('cost', request, agent)
    await recordCost(agent, { runId: run_id, cents, id, model: null })
    response.json({ spent_cents: await spentOn(store.db, agent, run_id) })
  })

  return router
}
