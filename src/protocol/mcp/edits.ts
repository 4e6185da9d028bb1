// Changes to a message that is passed on.
import { applyEdits, type JSONPath, modify } from 'jsonc-parser'
import { type JsonObject, normalize, parseJson } from '../json.js'
import type { McpServices } from './services.js'

interface Edit {
  /** Normalized arguments to put in a call's place. */
  arguments?: string
  /** An undefined value removes its field, and the index -1 appends to a list. */
  fields: [path: JSONPath, value: unknown][]
}

/** Unless the arguments are replaced, the rest of the text stays byte for byte. */
export function editMessage({ text, arguments: args, fields }: Edit & { text: string }): string {
  return fields.reduce(
    (edited, [path, value]) => applyEdits(edited, modify(edited, [...path], value, {})),
    args === undefined ? text : withArguments(text, args),
  )
}

/** Writes the whole call anew, because an edit in place would miss the second copy of a repeated key. */
function withArguments(text: string, args: string): string {
  const message = parseJson(text, 'the message', 2) as JsonObject & { params: JsonObject }
  message.params.arguments = parseJson(args)
  return normalize(message)
}

export const edit = async (_: McpServices, text: string, changes: Edit): Promise<string> =>
  editMessage({ text, ...changes })
