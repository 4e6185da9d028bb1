// Writing OpenAI's Chat Completions.
import type { Edit } from '../../../protocol/outline.js'
import { at, edited, has, isObject, listAt, type Place, textAt } from '../reading/document.js'
import { type Dialect, entriesOf } from './dialect.js'

/** The members whose text comes in pieces. Any other is repeated, or said once. */
const JOINED = /^(?:content|refusal|reasoning(?:_content)?|arguments|input|text|summary|transcript|data)$/

/** Adds a fragment to what has come so far. Entries of a list that share an index are fragments of one entry. */
function merged(sofar: unknown, piece: unknown, key = ''): unknown {
  if (typeof sofar === 'string' && typeof piece === 'string')
    return JOINED.test(key) ? sofar + piece : piece || sofar
  if (isObject(piece)) {
    const earlier = isObject(sofar) ? sofar : {}
    const members = Object.entries(piece).map(([name, value]) => [name, merged(earlier[name], value, name)])
    return { ...earlier, ...Object.fromEntries(members) }
  }
  if (!Array.isArray(piece)) return piece ?? sofar ?? null
  const list = Array.isArray(sofar) ? sofar : []
  for (const entry of piece) {
    const isSame = (other: { index?: unknown; type?: unknown } | null): boolean =>
      other?.index === entry.index && (key !== 'reasoning_details' || other?.type === entry.type)
    const place = entry?.index === undefined ? -1 : list.findIndex(isSame)
    if (place < 0) list.push(merged(undefined, entry))
    else list[place] = merged(list[place], entry)
  }
  return list
}

function wholeOf(chunks: Place[]): string {
  const joined = chunks.reduce<unknown>((sofar, { value }) => merged(sofar, value), {})
  const { choices = [], ...head } = Object(joined)
  return JSON.stringify({
    ...head,
    object: 'chat.completion',
    choices: choices.map(({ delta, ...choice }: { delta?: { tool_calls?: object[] } }) => {
      const tool_calls = delta?.tool_calls?.map((call) => ({ type: 'function', ...call, index: undefined }))
      return { ...choice, message: { content: null, ...delta, role: 'assistant', tool_calls } }
    }),
  })
}

function eventsOf(reply: Place): string[] {
  const { usage, ...head } = Object(reply.value)
  const chunk = (choices: object[], rest?: object): string =>
    JSON.stringify({ ...head, object: 'chat.completion.chunk', choices, ...rest })
  const chunks = listAt(reply, 'choices').flatMap((choice, index) => {
    const { message, finish_reason, ...rest } = Object(choice.value)
    const tool_calls = message?.tool_calls?.map((call: object, place: number) => ({ ...call, index: place }))
    return [
      chunk([{ ...rest, index, delta: { ...message, tool_calls }, finish_reason: null }]),
      chunk([{ index, delta: {}, finish_reason: finish_reason ?? 'tool_calls' }]),
    ]
  })
  return [...chunks, ...(usage ? [chunk([], { usage })] : []), '[DONE]']
}

export const chat: Dialect = {
  wholeOf,
  eventsOf,
  turnOf(reply, resultOf) {
    const [choice, another] = listAt(reply, 'choices')
    // Several choices are several conversations, and one request can go on with only one.
    if (!choice || another) return undefined
    const message = at(choice, 'message')
    const results: object[] = listAt(message, 'tool_calls').map((call) => {
      const id = textAt(call, 'id')
      return { role: 'tool', tool_call_id: id, content: resultOf(id) }
    })
    if (has(message, 'function_call')) {
      const name = textAt(message, 'function_call', 'name')
      results.push({ role: 'function', name, content: resultOf(`${textAt(reply, 'id')}:0`) })
    }
    // Some providers refuse the empty members of their own replies.
    const members = Object.entries(Object(message.value)).filter(
      ([key, value]) => key === 'content' || (value !== null && Object(value).length !== 0),
    )
    return {
      said: [JSON.stringify(Object.fromEntries(members))],
      results: results.map((result) => JSON.stringify(result)),
    }
  },
  withTurns: (_request, turns) => [['messages', -1], entriesOf(turns)],
  seamAfter: (chunks, { id, hasRole }) => ({
    shift: 0,
    id: id ?? chunks.map((chunk) => textAt(chunk, 'id')).find(Boolean),
    hasRole:
      hasRole || chunks.some((chunk) => listAt(chunk, 'choices').some((each) => has(each, 'delta', 'role'))),
  }),
  continued(chunk, { id, hasRole }) {
    // Some clients join every text that is repeated, and would read the role as "assistantassistant".
    const roles = listAt(chunk, 'choices').map((choice) => at(choice, 'delta', 'role'))
    const edits = roles.filter((role) => hasRole && has(role)).map(({ path }): Edit => [path, undefined])
    if (id && has(chunk, 'id')) edits.push([['id'], JSON.stringify(id)])
    return [edited(chunk, edits)]
  },
}
