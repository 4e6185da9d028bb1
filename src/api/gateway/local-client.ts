// The client's interface to the gate, without HTTP, so that the gateway waits, claims and follows a changed
// call by the same code as every other integration.

import type { Call, Client } from '../../client/client.js'
import { HoldpointError } from '../../client/error.js'
import { readAnswer } from '../../client/replies.js'
import { agentView } from '../../core/present/views.js'
import { refusalOf } from '../../platform/db/errors.js'
import { notFound, STATUS_OF } from '../../protocol/errors.js'
import type { Exchange } from './exchange.js'

/** Every failure of the gate is a `HoldpointError`, as it is over HTTP. Arguments must be JSON text. */
export function createLocalClient({ gate, watcher, metrics, log, agent }: Exchange): Client {
  function refuse(error: unknown): never {
    const { status, code, message } = refusalOf(error)
    if (status >= 500) log.error({ err: error }, 'the gateway could not ask the gate')
    if (status >= 500 || code === 'too_many_requests') throw new HoldpointError('unreachable', message)
    readAnswer({ status, text: JSON.stringify({ error: { code, message } }) })
    throw error
  }

  const approval: Client['approval'] = async (id, { waitMs = 0, signal } = {}) => {
    signal?.throwIfAborted()
    let release = (): void => {}
    const onAbort = (): void => release()
    signal?.addEventListener('abort', onAbort)
    const found = await watcher
      .poll({
        id,
        waitSeconds: waitMs / 1000,
        keyId: agent.tokenHash,
        owns: ({ workspaceId, agent: name }) => workspaceId === agent.workspaceId && name === agent.name,
        onGone(given) {
          release = given
        },
      })
      .catch(refuse)
      .finally(() => signal?.removeEventListener('abort', onAbort))
    signal?.throwIfAborted()
    return found ? agentView(found) : refuse(notFound('approval'))
  }

  return {
    approval,
    recheck: async (call) => void (await gate.recheck(agent, bodyOf(call))),
    async evaluate(call, { approvalId, signal } = {}) {
      signal?.throwIfAborted()
      const answer = await gate.evaluate(agent, bodyOf(call), approvalId).catch(refuse)
      metrics.countVerdict(answer)
      return readAnswer({
        status: 'error' in answer ? STATUS_OF[answer.error.code] : 200,
        text: JSON.stringify(answer),
      })
    },
    async cancel(id) {
      await gate.withdraw(agent, id).catch(refuse)
      return approval(id)
    },
    report: (id, outcome) => gate.report(agent, { id, ...outcome }),
  }
}

function bodyOf({ toolName, skillName, runId, arguments: args }: Call): Buffer {
  const fields = JSON.stringify({ tool_name: toolName, skill_name: skillName, run_id: runId })
  return Buffer.from(`{"arguments":${args},${fields.slice(1)}`)
}
