// The messages that Holdpoint itself sends to an MCP client. Ids and tokens are given as JSON text.
import { type JsonObject, normalize } from '../json.js'

export const INVALID_REQUEST = -32600
export const INVALID_PARAMS = -32602
export const INTERNAL_ERROR = -32603

export function resultAnswer(id: string, result: JsonObject): string {
  return `{"id":${id},"jsonrpc":"2.0","result":${normalize(result)}}`
}

export function errorAnswer(id: string, code: number, message: string): string {
  return `{"error":${normalize({ code, message })},"id":${id},"jsonrpc":"2.0"}`
}

/** The result has `isError` and no `structuredContent`, or a client would check it against the tool's output schema. */
export function toolError(text: string): JsonObject {
  return { content: [{ type: 'text', text }], isError: true }
}

/** Progress must rise. These steps are tiny, to leave room for the server's own once the call runs. */
export function progress(token: string, count: number, message: string): string {
  const params = `"message":${normalize(message)},"progress":${count / 1e6},"progressToken":${token}`
  return `{"jsonrpc":"2.0","method":"notifications/progress","params":{${params}}}`
}
