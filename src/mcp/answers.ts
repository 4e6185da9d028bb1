// The messages that Holdpoint itself sends to an MCP client.
import { type Json, type JsonObject, normalize } from '../protocol/json.js'

export const INVALID_REQUEST = -32600
export const INVALID_PARAMS = -32602

export function resultAnswer(id: Json, result: JsonObject): string {
  return normalize({ jsonrpc: '2.0', id, result })
}

export function errorAnswer(id: Json, code: number, message: string): string {
  return normalize({ jsonrpc: '2.0', id, error: { code, message } })
}

/** With `structuredContent` or without `isError`, a client would check it against the tool's output schema. */
export function toolError(text: string): JsonObject {
  return { content: [{ type: 'text', text }], isError: true }
}

/** Progress must rise. These steps are tiny, to leave room for the server's own once the call runs. */
export function progress(progressToken: Json, count: number, message: string): string {
  const params = { progressToken, progress: count / 1e6, message }
  return normalize({ jsonrpc: '2.0', method: 'notifications/progress', params })
}
