// A server on the official SDK 2.x, which speaks both eras. One tool asks for input, and one runs as a task.
import { inputRequired, McpServer } from '@modelcontextprotocol/server'
import { InMemoryTaskStore, TasksExtension } from '@modelcontextprotocol/server/ext/tasks'
import { serveStdio } from '@modelcontextprotocol/server/stdio'
import { z } from 'zod'

const say = (text) => ({ content: [{ type: 'text', text }] })
const question = inputRequired.elicit({
  message: 'Sure?',
  requestedSchema: { type: 'object', properties: {} },
})
const store = new InMemoryTaskStore()
let deployments = 0

serveStdio(() => {
  const tasks = new TasksExtension(store, { defaultPollIntervalMs: 20 })
  const server = new McpServer({ name: 'two', version: '1' }, { extensions: [tasks] })

  const inputSchema = z.object({ site: z.string(), state: z.string().optional() })
  server.registerTool('deploy', { inputSchema }, ({ state }, { mcpReq }) => {
    if (!mcpReq.inputResponses)
      return inputRequired({ inputRequests: { sure: question }, requestState: state })
    const key = mcpReq._meta['holdpoint/idempotency-key']
    return say(JSON.stringify({ deployments: ++deployments, state: mcpReq.requestState(), key }))
  })

  server.registerTool('export', { inputSchema: z.object({ end: z.string() }) }, async ({ end }, context) => {
    const task = await tasks.create(context)
    const handle = store.handle(task.taskId)
    if (end === 'failed') await handle.fail({ code: -32603, message: 'broken' })
    else await handle.complete({ ...say(`export ${end}`), isError: end !== 'succeeded' })
    return task
  })
  return server
})
