// Writing OpenAI's Responses.
import type { Edit } from '../../../protocol/outline.js'
import { typeOf } from '../formats/format.js'
import { isCall, isFragment, NAMED } from '../formats/responses.js'
import {
  at,
  edited,
  has,
  indexAt,
  listAt,
  type Place,
  sourceOf,
  textAt,
  unreadable,
} from '../reading/document.js'
import { type Dialect, entriesOf, listOf, type Seam } from './dialect.js'

const OPENING = /^response\.(?:created|queued|in_progress)$/

/** For each kind of call that can fail in words, the members of its `_output` item. */
const RESULTS = new Map<string, (output: string, callId: string) => object>([
  ['function_call', (output) => ({ output })],
  ['custom_tool_call', (output) => ({ output })],
  ['apply_patch_call', (output) => ({ status: 'failed', output })],
  ['local_shell_call', (output, id) => ({ id, output })],
  ['shell_call', (stderr) => ({ output: [{ stdout: '', stderr, outcome: { type: 'exit', exit_code: 1 } }] })],
])

/** The last copy of each item. Some providers leave `output` empty in their last event. */
function itemsOf(events: Place[]): Place[] {
  const items = new Map<number, Place>()
  for (const event of events) {
    if (has(event, 'item')) items.set(indexAt(event, 'output_index'), at(event, 'item'))
    for (const [index, item] of listAt(event, 'response', 'output').entries()) items.set(index, item)
  }
  return [...items].sort(([a], [b]) => a - b).map(([, item]) => item)
}

/** An event's type, its plain members, and a member that is JSON text already. */
type Draft = [type: string, members: object, source?: [key: string, json: string]]

function draftsOfItem(item: Place, output_index: number): Draft[] {
  const of = { output_index, item_id: at(item, 'id').value }
  const progress: Draft[] = []
  const emptied: Edit[] = []
  const [key] = NAMED.get(typeOf(item)) ?? []
  if (key) {
    const [name, text] = [`${typeOf(item)}_${key}`, textAt(item, key)]
    emptied.push([[key], '""'])
    progress.push([`${name}.delta`, { ...of, delta: text }], [`${name}.done`, { ...of, [key]: text }])
  } else if (typeOf(item) === 'message') {
    emptied.push([['content'], '[]'])
    for (const [content_index, place] of listAt(item, 'content').entries()) {
      const [part, within] = [Object(place.value), { ...of, content_index }]
      const member = part.type === 'refusal' ? 'refusal' : 'text'
      progress.push(
        ['content_part.added', { ...within, part: { ...part, [member]: '' } }],
        [`${part.type}.delta`, { ...within, delta: part[member], logprobs: [] }],
        [`${part.type}.done`, { ...within, [member]: part[member], logprobs: [] }],
        ['content_part.done', { ...within, part }],
      )
    }
  }
  return [
    ['output_item.added', { output_index }, ['item', edited(item, emptied)]],
    ...progress,
    ['output_item.done', { output_index }, ['item', sourceOf(item)]],
  ]
}

function eventsOf(reply: Place): string[] {
  const begun = { ...Object(reply.value), status: 'in_progress', output: [], usage: null }
  const ending = at(reply, 'status').value === 'incomplete' ? 'incomplete' : 'completed'
  const drafts: Draft[] = [
    ['created', { response: begun }],
    ...listAt(reply, 'output').flatMap(draftsOfItem),
    [ending, {}, ['response', sourceOf(reply)]],
  ]
  return drafts.map(([type, members, source], sequence_number) => {
    const json = JSON.stringify({ type: `response.${type}`, sequence_number, ...members })
    return source ? `${json.slice(0, -1)},"${source[0]}":${source[1]}}` : json
  })
}

/** Some providers number the items of each reply anew, and the SDK refuses a stream that repeats an id. */
function renamed(place: Place, keys: string[], { itemIds = [], shift }: Seam): Edit[] {
  const id = textAt(place, ...keys)
  return id && itemIds.includes(id) ? [[keys, JSON.stringify(`${id}_${shift}`)]] : []
}

export const responses: Dialect = {
  wholeOf(events) {
    const last = events.findLast((event) => has(event, 'response')) ?? unreadable('it has no response')
    return edited(at(last, 'response'), [[['output'], listOf(itemsOf(events).map(sourceOf))]])
  },
  eventsOf,
  turnOf(reply, resultOf) {
    const items = listAt(reply, 'output')
    const results = items.filter(isCall).flatMap((call) => {
      const [type, call_id] = [typeOf(call), textAt(call, 'call_id')]
      const members = call_id && RESULTS.get(type)?.(resultOf(call_id), call_id)
      return members ? JSON.stringify({ type: `${type}_output`, call_id, ...members }) : []
    })
    return { said: items.map(sourceOf), results }
  },
  withTurns(request, turns) {
    // The provider has added all that was said to a stored conversation.
    if (has(request, 'conversation')) return [['input'], listOf(turns.at(-1)?.results ?? [])]
    const input = at(request, 'input')
    if (Array.isArray(input.value)) return [['input', -1], entriesOf(turns)]
    const given = has(input) ? [`{"role":"user","content":${sourceOf(input)}}`] : []
    return [['input'], listOf([...given, entriesOf(turns)])]
  },
  seamAfter(events, seam) {
    const added = itemsOf(events).map((item) => edited(item, renamed(item, ['id'], seam)))
    const items = [...(seam.items ?? []), ...added]
    const last = Number(events.map((event) => at(event, 'sequence_number').value).findLast(Number.isInteger))
    return {
      ...seam,
      shift: items.length,
      id: seam.id ?? events.map((event) => textAt(event, 'response', 'id')).find(Boolean),
      items,
      itemIds: items.map((item) => JSON.parse(item).id),
      sequence: seam.sequence ?? (last + 1 || events.length),
    }
  },
  continued(event, seam) {
    const ownId = textAt(event, 'response', 'id')
    if (ownId) seam.realId = ownId
    if (OPENING.test(typeOf(event))) return []
    const { shift, id, items = [], sequence = 0 } = seam
    const edits = isFragment(event)
      ? []
      : [...renamed(event, ['item_id'], seam), ...renamed(event, ['item', 'id'], seam)]
    seam.sequence = sequence + 1
    if (has(event, 'sequence_number')) edits.push([['sequence_number'], String(sequence)])
    if (has(event, 'output_index'))
      edits.push([['output_index'], String(shift + indexAt(event, 'output_index'))])
    if (id && ownId) edits.push([['response', 'id'], JSON.stringify(id)])
    const output = listAt(event, 'response', 'output').map((item) =>
      edited(item, isCall(item) ? [] : renamed(item, ['id'], seam)),
    )
    if (output.length) edits.push([['response', 'output'], listOf([...items, ...output])])
    return [edited(event, edits)]
  },
}
