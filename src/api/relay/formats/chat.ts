// OpenAI's Chat Completions.
import { at, has, indexAt, listAt, type Place, textAt, unreadable } from '../reading/document.js'
import {
  addTo,
  agreedText,
  type Format,
  HOSTED_MCP,
  itemAsCall,
  joinedArguments,
  type ToolCall,
  typeOf,
} from './format.js'

const hasCall = (message: Place): boolean =>
  listAt(message, 'tool_calls').length > 0 || has(message, 'function_call')

/** `pieces` are the fragments of one entry of `tool_calls`, or that entry whole. */
function toolCall(pieces: Place[]): ToolCall {
  const kinds = ['function', 'custom'].filter((kind) => pieces.some((piece) => has(piece, kind)))
  const type = agreedText(pieces, 'type') || (kinds[0] ?? '')
  if (kinds.some((kind) => kind !== type)) unreadable('a call is of two kinds')
  if (type !== 'function' && type !== 'custom') {
    const [whole, second] = pieces
    return whole && !second ? itemAsCall(whole) : unreadable('a call of an unknown kind came in fragments')
  }
  const [key, kind] = type === 'custom' ? (['input', 'input'] as const) : (['arguments', 'string'] as const)
  const texts = pieces.map((piece) => at(piece, type, key))
  return {
    id: agreedText(pieces, 'id'),
    name: agreedText(pieces, type, 'name'),
    ...joinedArguments(texts, kind),
  }
}

/** The older `function_call` has no id, so it is known by its completion and its choice. */
function functionCall(pieces: Place[], completionId: string, choice: number): ToolCall {
  const texts = pieces.map((piece) => at(piece, 'arguments'))
  const id = completionId && `${completionId}:${choice}`
  return { id, name: agreedText(pieces, 'name'), ...joinedArguments(texts, 'string') }
}

function callsOfStream(chunks: Place[]): ToolCall[] {
  const tools = new Map<string, Place[]>()
  const pieces = new Map<number, Place[]>()
  const functions = new Map<number, Place[]>()
  const [calling, finished] = [new Set<number>(), new Set<number>()]
  for (const choice of chunks.flatMap((chunk) => listAt(chunk, 'choices'))) {
    const [index, delta] = [indexAt(choice, 'index'), at(choice, 'delta')]
    if (hasCall(at(choice, 'message')) || (hasCall(delta) && finished.has(index))) {
      unreadable('a call came outside its place in the stream')
    }
    for (const piece of listAt(delta, 'tool_calls')) {
      addTo(pieces, index, piece)
      addTo(tools, `${index} ${has(piece, 'index') ? indexAt(piece, 'index') : ''}`, piece)
    }
    if (has(delta, 'function_call')) addTo(functions, index, at(delta, 'function_call'))
    if (hasCall(delta)) calling.add(index)
    if (textAt(choice, 'finish_reason')) finished.add(index)
  }
  if ([...calling].some((index) => !finished.has(index))) unreadable('a call was not finished')
  // A call that comes whole and alone needs no index, because there is nothing to join it to.
  for (const all of pieces.values()) if (all.length > 1) for (const piece of all) indexAt(piece, 'index')
  const completionId = chunks.map((chunk) => textAt(chunk, 'id')).find(Boolean) ?? ''
  return [
    ...[...tools.values()].map(toolCall),
    ...[...functions].map(([index, fragments]) => functionCall(fragments, completionId, index)),
  ]
}

export const chat: Format = {
  faultOf: (request) => (listAt(request, 'tools').map(typeOf).includes('mcp') ? HOSTED_MCP : undefined),
  meaningOf: (chunk) => ({
    isCall: listAt(chunk, 'choices').some(
      (choice) => hasCall(at(choice, 'delta')) || hasCall(at(choice, 'message')),
    ),
    isError: has(chunk, 'error'),
    mayBeLast: listAt(chunk, 'choices').some((choice) => at(choice, 'finish_reason').value),
    delta: listAt(chunk, 'choices').map((choice) => at(choice, 'delta').value),
  }),
  billOf: (document) => document,
  callsOfReply: (reply) =>
    listAt(reply, 'choices').flatMap((choice, index) => {
      const older = at(choice, 'message', 'function_call')
      return [
        ...listAt(choice, 'message', 'tool_calls').map((call) => toolCall([call])),
        ...(has(older) ? [functionCall([older], textAt(reply, 'id'), index)] : []),
      ]
    }),
  callsOfStream,
  wordError: (body) => body,
  ping: ':\n\n',
}
