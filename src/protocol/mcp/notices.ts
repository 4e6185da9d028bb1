import { edit } from './edits.js'
import type { McpServices, PermitRef } from './services.js'
import type { ServerMessage } from './skim.js'

/** Adds what the model must read about a changed call to the tool's result, if the message has one. */
export async function withNotice(
  services: McpServices,
  { text, result, params }: ServerMessage,
  { notice }: PermitRef,
): Promise<string> {
  const path = [
    result?.hasContent && ['result'],
    result?.result?.hasContent && ['result', 'result'],
    params?.result?.hasContent && ['params', 'result'],
  ].find(Boolean)
  if (notice === undefined || !path) return text
  return edit(services, text, { fields: [[[...path, 'content', -1], { type: 'text', text: notice }]] })
}
