// Changes to a message that is passed on.
import { applyEdits, modify } from 'jsonc-parser'
import { type JsonObject, normalize, parseJson } from '../protocol/json.js'

/** Sets a field, or removes it if `value` is undefined. The rest of the text stays byte for byte. */
export function withField(text: string, path: string[], value: unknown): string {
  return applyEdits(text, modify(text, path, value, {}))
}

/** Writes the whole call anew, because an edit in place would miss the second copy of a repeated key. */
export function withArguments(text: string, args: string): string {
  const message = parseJson(text, 'the message', 2) as JsonObject & { params: JsonObject }
  message.params.arguments = parseJson(args)
  return normalize(message)
}
