// A call that starts a task has its outcome when the task ends. Revision 2025-11-25 fetches the result with
// `tasks/result`; the tasks extension of 2026-07-28 puts it in the task's state.
import type { Outcome } from '../protocol/call.js'
import { newSecret } from '../protocol/ids.js'
import type { JsonObject } from '../protocol/json.js'
import { errorAnswer, INVALID_PARAMS, resultAnswer, toolError } from './answers.js'
import { type ServerResult, type SkimmedMessage, skim, type TaskRequest } from './messages.js'
import type { McpServices, Memory, Step } from './services.js'

const FOLLOW_TASK_MS = 7 * 24 * 60 * 60 * 1000
const KEEP_REFUSAL_MS = 10 * 60 * 1000
const RELATED_TASK_KEY = 'io.modelcontextprotocol/related-task'
const STATUS_NOTIFICATIONS: unknown[] = ['notifications/tasks/status', 'notifications/tasks']

/** Holds the permit's id until the task's outcome is reported. */
const runningKey = (taskId: string): string => `running-task:${taskId}`
const refusedKey = (taskId: string): string => `refused-task:${taskId}`

/** The id of the task that a `tools/call` started, if it started one. */
export function startedTaskId(result: ServerResult | undefined): string | undefined {
  const taskId = result?.resultType === 'task' ? result.taskId : result?.task?.taskId
  return typeof taskId === 'string' ? taskId : undefined
}

export function followTask(memory: Memory, taskId: string, permitId: string): Promise<void> {
  return memory.put(runningKey(taskId), permitId, FOLLOW_TASK_MS)
}

/**
 * A client that asked for a task can parse nothing else, so a refusal becomes a finished task of our own.
 * It is `completed`, because the official client fetches no result for a failed task, and would lose the reason.
 */
export async function refusedTask(memory: Memory, text: string): Promise<JsonObject> {
  const now = new Date().toISOString()
  const task = {
    taskId: `holdpoint-${newSecret()}`,
    status: 'completed',
    statusMessage: text,
    createdAt: now,
    lastUpdatedAt: now,
    ttl: KEEP_REFUSAL_MS,
  }
  await memory.put(refusedKey(task.taskId), JSON.stringify(task), KEEP_REFUSAL_MS)
  return task
}

/** Answers for a task of our own, and forwards any other request to learn the outcome from its answer. */
export async function routeTaskRequest(services: McpServices, request: TaskRequest): Promise<Step> {
  const { taskId, method, text } = request
  const refused = await services.memory.get(refusedKey(taskId))
  if (refused !== undefined) return { action: 'answer', text: answerForRefused(request, JSON.parse(refused)) }

  async function onAnswer(answer: string): Promise<string> {
    const message = skim(answer)
    const status = method === 'tasks/result' ? outcomeOfResult(message) : outcomeOfState(message.result)
    await reportOnce(services, taskId, status)
    return answer
  }
  return { action: 'forward', text, onAnswer }
}

/** Takes any message of the server's that is not an answer, since one may say that a task has ended. */
export async function observeNotification(
  services: McpServices,
  { method, params }: SkimmedMessage,
): Promise<void> {
  if (STATUS_NOTIFICATIONS.includes(method) && typeof params?.taskId === 'string') {
    await reportOnce(services, params.taskId, outcomeOfState(params))
  }
}

function answerForRefused({ id, method, taskId }: TaskRequest, task: { statusMessage: string }): string {
  if (method === 'tasks/get') return resultAnswer(id, task)
  if (method !== 'tasks/result') return errorAnswer(id, INVALID_PARAMS, 'the task has already ended')
  return resultAnswer(id, { ...toolError(task.statusMessage), _meta: { [RELATED_TASK_KEY]: { taskId } } })
}

function outcomeOfState(task: ServerResult | undefined): Outcome['status'] | undefined {
  if (task?.status === 'failed' || task?.status === 'cancelled') return 'failed'
  // A completed task can still hold a tool's error, so only its result tells.
  if (task?.status !== 'completed' || !task.result) return undefined
  return task.result.isError ? 'failed' : 'succeeded'
}

function outcomeOfResult({ error, result }: SkimmedMessage): Outcome['status'] | undefined {
  // This is how a server says that it has forgotten the task, which tells nothing of how the task went.
  if (error?.code === INVALID_PARAMS) return undefined
  return error || result?.isError ? 'failed' : 'succeeded'
}

async function reportOnce(
  { memory, report }: McpServices,
  taskId: string,
  status: Outcome['status'] | undefined,
): Promise<void> {
  if (!status) return
  const permitId = await memory.take(runningKey(taskId))
  if (permitId !== undefined) await report(permitId, status)
}
