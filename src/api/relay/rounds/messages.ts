// Writing Anthropic's Messages.
import { applyEdits, type Edit } from '../../../protocol/outline.js'
import { typeOf } from '../formats/format.js'
import { blocksOf } from '../formats/messages.js'
import { at, edited, has, indexAt, listAt, type Place, sourceOf, textAt } from '../reading/document.js'
import { type Dialect, entriesOf, listOf } from './dialect.js'

/** The members of a block that a stream sends in deltas, each under its own name. */
const STREAMED = ['text', 'thinking', 'signature']

function joinBlock(start: Place, deltas: Place[]): string {
  const joined = (key: string): string => deltas.map((delta) => textAt(delta, key)).join('')
  const edits = [...STREAMED, 'content', 'encrypted_content']
    .filter(joined)
    .map((key): Edit => [[key], JSON.stringify(textAt(start, key) + joined(key))])
  if (joined('partial_json')) edits.push([['input'], joined('partial_json')])
  const citations = deltas.filter((delta) => has(delta, 'citation')).map((delta) => at(delta, 'citation'))
  if (citations.length)
    edits.push([['citations'], listOf([...listAt(start, 'citations'), ...citations].map(sourceOf))])
  return edited(start, edits)
}

function wholeOf(events: Place[]): string {
  let message: Record<string, unknown> = {}
  for (const event of events) {
    if (typeOf(event) === 'message_start') message = Object(at(event, 'message').value)
    if (typeOf(event) !== 'message_delta') continue
    const counts = Object.entries(Object(at(event, 'usage').value)).filter(([, count]) => count !== null)
    const usage = { ...Object(message.usage), ...Object.fromEntries(counts) }
    message = { ...message, ...Object(at(event, 'delta').value), usage }
  }
  const content = listOf(blocksOf(events).map(({ start, deltas }) => joinBlock(start, deltas)))
  return applyEdits({ text: JSON.stringify(message), edits: [[['content'], content]] })
}

function eventsOfBlock(block: Place, index: number): string[] {
  const keys = ['text', 'thinking'].includes(typeOf(block)) ? STREAMED.filter((key) => has(block, key)) : []
  const deltas = keys.map((key) => ({ type: `${key}_delta`, [key]: textAt(block, key) }))
  const emptied = keys.map((key): Edit => [[key], '""'])
  if (['tool_use', 'server_tool_use'].includes(typeOf(block))) {
    deltas.push({ type: 'input_json_delta', partial_json: sourceOf(at(block, 'input')) })
    emptied.push([['input'], '{}'])
  }
  return [
    `{"type":"content_block_start","index":${index},"content_block":${edited(block, emptied)}}`,
    ...deltas.map((delta) => JSON.stringify({ type: 'content_block_delta', index, delta })),
    JSON.stringify({ type: 'content_block_stop', index }),
  ]
}

export const messages: Dialect = {
  wholeOf,
  eventsOf(reply) {
    const { stop_reason, stop_sequence = null, ...head } = Object(reply.value)
    const message = { ...head, content: [], stop_reason: null, stop_sequence: null }
    return [
      JSON.stringify({ type: 'message_start', message }),
      ...listAt(reply, 'content').flatMap(eventsOfBlock),
      JSON.stringify({ type: 'message_delta', delta: { stop_reason, stop_sequence }, usage: head.usage }),
      JSON.stringify({ type: 'message_stop' }),
    ]
  },
  turnOf(reply, resultOf) {
    // The provider refuses an empty text block, even one of its own.
    const blocks = listAt(reply, 'content').filter((each) => typeOf(each) !== 'text' || textAt(each, 'text'))
    const content = blocks
      .filter((block) => typeOf(block) === 'tool_use')
      .map((block) => textAt(block, 'id'))
      .map((id) => ({ type: 'tool_result', tool_use_id: id, is_error: true, content: resultOf(id) }))
    return {
      said: [`{"role":"assistant","content":${listOf(blocks.map(sourceOf))}}`],
      results: [JSON.stringify({ role: 'user', content })],
    }
  },
  withTurns: (_request, turns) => [['messages', -1], entriesOf(turns)],
  seamAfter: (events, { shift }) => ({ shift: shift + blocksOf(events).length }),
  continued(event, { shift }) {
    if (typeOf(event) === 'message_start')
      return listAt(event, 'message', 'content').flatMap((each, index) => eventsOfBlock(each, shift + index))
    return [edited(event, has(event, 'index') ? [[['index'], String(shift + indexAt(event, 'index'))]] : [])]
  },
}
