// A server on the official SDK 1.x, whose tool runs as a task and ends as its arguments say.
import { InMemoryTaskStore } from '@modelcontextprotocol/sdk/experimental/tasks/index.js'
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js'
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js'
import { z } from 'zod'

const capabilities = { tasks: { cancel: {}, requests: { tools: { call: {} } } } }
const server = new McpServer(
  { name: 'one', version: '1' },
  { capabilities, taskStore: new InMemoryTaskStore() },
)
server.experimental.tasks.registerToolTask(
  'export',
  { inputSchema: { end: z.string() }, execution: { taskSupport: 'required' } },
  {
    async createTask({ end }, { taskStore }) {
      const task = await taskStore.createTask({ pollInterval: 20 })
      const result = { content: [{ type: 'text', text: `export ${end}` }], isError: end !== 'succeeded' }
      const status = end === 'failed' ? 'failed' : 'completed'
      if (end !== 'never') setTimeout(() => taskStore.storeTaskResult(task.taskId, status, result), 50)
      return { task }
    },
    getTask: (_args, { taskId, taskStore }) => taskStore.getTask(taskId),
    getTaskResult: (_args, { taskId, taskStore }) => taskStore.getTaskResult(taskId),
  },
)
await server.connect(new StdioServerTransport())
