// A lenient reading of the server's messages, to match answers to requests and learn outcomes.
// It never decides whether a call runs.

/** The fields of a tool's result, and of a task's state, that say how a call went. */
export interface ServerResult {
  resultType?: unknown
  isError: boolean
  hasContent: boolean
  requestState?: unknown
  taskId?: unknown
  status?: unknown
  /** The task that a call of revision 2025-11-25 started. */
  task?: ServerResult
  /** From revision 2026-07-28 on, a completed task carries the tool's result. */
  result?: ServerResult
  /** The ids in an answer to `tasks/list`. */
  taskIds?: unknown[]
}

export interface SkimmedMessage {
  /** The id as JSON text. */
  id: string
  method?: unknown
  params?: ServerResult
  error?: { code?: unknown }
  result?: ServerResult
}

type Fields = Record<string, unknown>

function resultOf(value: unknown, depth = 0): ServerResult | undefined {
  if (typeof value !== 'object' || value === null || depth > 1) return undefined
  const { resultType, isError, content, requestState, taskId, status, task, result, tasks } = value as Fields
  return {
    ...{ resultType, requestState, taskId, status },
    isError: Boolean(isError),
    hasContent: Array.isArray(content),
    task: resultOf(task, depth + 1),
    result: resultOf(result, depth + 1),
    taskIds: Array.isArray(tasks) ? tasks.map((each) => each?.taskId) : undefined,
  }
}

/** Keeps only small fields, so that a large message is not copied back from its thread. */
export function skim(text: string): SkimmedMessage {
  try {
    const { id = null, method, params, error, result } = JSON.parse(text)
    return {
      id: JSON.stringify(id),
      method,
      params: resultOf(params),
      error: error ? { code: error.code } : undefined,
      result: resultOf(result),
    }
  } catch {
    return { id: 'null' }
  }
}

/** A message of the server's, read once. */
export type ServerMessage = SkimmedMessage & { text: string }

/** Gives the same key for a request's id and its answer's, though only one of them was read exactly. */
export function keyOf(id: string): string {
  return JSON.stringify(JSON.parse(id))
}
