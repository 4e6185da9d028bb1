// OpenAI's Responses. A stream says each call several times over, and clients differ in which copy they run.
import { normalize, parseJson } from '../../../protocol/json.js'
import { formatEvent } from '../../http/responder.js'
import { at, has, indexAt, listAt, type Place, textAt, unreadable } from '../reading/document.js'
import {
  type Arguments,
  addTo,
  agreedText,
  type Format,
  HOSTED_MCP,
  itemAsCall,
  joinedArguments,
  type Meaning,
  spotAt,
  type ToolCall,
  typeOf,
} from './format.js'

/** What the model says, and what the provider's own tools did. Every other kind of item is a call. */
const PASSIVE = new Set([
  ...[
    'message',
    'reasoning',
    'reasoning_deadline',
    'current_time_reminder',
    'compaction',
    'additional_tools',
  ],
  ...['web_search_call', 'file_search_call', 'code_interpreter_call', 'image_generation_call', 'clock_call'],
  ...['program', 'program_output', 'clock_call_output', 'shell_call_output', 'tool_search_output'],
  ...['mcp_call', 'mcp_list_tools', 'x_search_call', 'function_call_output', 'custom_tool_call_output'],
  ...['computer_call_output', 'local_shell_call_output', 'apply_patch_call_output'],
  ...['video_metadata_call_output', 'video_read_call_output'],
])
/** An item of these kinds says in `execution` whether the provider or the agent runs it. */
const EITHER_SIDE = new Set(['tool_search_call', 'video_metadata_call', 'video_read_call'])
const TEXT_EVENT = /^response\.(?:output_text|content_part|refusal|reasoning\w*)\./
const ARGUMENTS_EVENT = /^response\.(?:function_call_arguments|custom_tool_call_input)\./

/** The kinds of call that have a name, with the member that holds their arguments. */
export const NAMED = new Map<string, [key: string, kind: 'string' | 'input']>([
  ['function_call', ['arguments', 'string']],
  ['custom_tool_call', ['input', 'input']],
])

export function isCall(item: Place): boolean {
  const type = typeOf(item)
  if (type === 'shell_call') return typeOf(at(item, 'environment')) !== 'container_reference'
  return EITHER_SIDE.has(type) ? at(item, 'execution').value !== 'server' : !PASSIVE.has(type)
}

function callOf(item: Place): ToolCall {
  const named = NAMED.get(typeOf(item))
  if (!named) return itemAsCall(item)
  const [id, name, skill] = [textAt(item, 'call_id'), textAt(item, 'name'), textAt(item, 'namespace')]
  return { id, name, skill, ...joinedArguments([at(item, named[0])], named[1]) }
}

/** Whether an event is part of one call, as opposed to a whole response that has some. */
export const isFragment = (event: Place): boolean =>
  ARGUMENTS_EVENT.test(typeOf(event)) || (has(event, 'item') && isCall(at(event, 'item')))

function meaningOf(event: Place): Meaning {
  const [type, index] = [typeOf(event), at(event, 'output_index').value]
  return {
    isCall: isFragment(event) || listAt(event, 'response', 'output').some(isCall),
    isLast: type === 'response.completed' || type === 'response.incomplete',
    isError: type === 'error' || type === 'response.failed',
    opens: has(event, 'item') ? index : undefined,
    continues: TEXT_EVENT.test(type) ? undefined : index,
    belongsTo: index,
    awaitsNext: has(event, 'item') ? typeOf(at(event, 'item')) === 'reasoning' : undefined,
    delta: at(event, 'delta').value,
  }
}

function saySame(first: string, second: string): boolean {
  const normalized = (text: string): string => normalize(parseJson(text || '{}', 'a call'))
  return first === second || normalized(first) === normalized(second)
}

/** `events` are all the events with one `output_index`. `copies` are the same item as whole responses repeat it. */
function joinCall(events: Place[], copies: Place[]): ToolCall {
  const itemsOf = (isAdded: boolean): Place[] =>
    events
      .filter((event) => has(event, 'item') && typeOf(event).endsWith('.added') === isAdded)
      .map((event) => at(event, 'item'))
  const [begun, finished] = [itemsOf(true), [...itemsOf(false), ...copies]]
  const [items, progress] = [[...begun, ...finished], events.filter((event) => !has(event, 'item'))]
  for (const key of ['call_id', 'namespace']) agreedText(items, key)
  agreedText([...items, ...progress], 'name')
  // Some clients match a fragment to its call by the item's id, and others by its index.
  agreedText([...begun.map((item) => at(item, 'id')), ...progress.map((event) => at(event, 'item_id'))])

  const [call = unreadable('a call was not finished'), ...repeats] = finished.map(callOf)
  const others: Arguments[] = repeats
  const named = NAMED.get(agreedText(items, 'type'))
  if (named) {
    const [key, kind] = named
    const pieces = [...begun.map((item) => at(item, key)), ...progress.map((event) => at(event, 'delta'))]
    if (pieces.some((piece) => textAt(piece))) others.push(joinedArguments(pieces, kind))
    for (const event of progress) if (has(event, key)) others.push(joinedArguments([at(event, key)], kind))
  } else {
    if (progress.some(isFragment)) unreadable('a fragment belongs to no call')
    const spots = [
      ...begun.map((item) => spotAt(item, 'json')),
      ...progress.map((event) => spotAt(event, 'dropped')),
    ]
    others.push({ arguments: call.arguments, spots })
  }
  if (others.some((other) => !saySame(other.arguments, call.arguments)))
    unreadable('the copies of a call differ')
  return { ...call, spots: [call, ...others].flatMap(({ spots }) => spots) }
}

function callsOfStream(events: Place[]): ToolCall[] {
  const [streamed, copies] = [new Map<number, Place[]>(), new Map<number, Place[]>()]
  const [calling, opened] = [new Set<number>(), new Set<unknown>([undefined])]
  for (const event of events) {
    for (const [index, item] of listAt(event, 'response', 'output').entries()) {
      if (isCall(item)) addTo(copies, index, item)
    }
    const { opens, continues } = meaningOf(event)
    opened.add(opens)
    if (isFragment(event) || !opened.has(continues)) calling.add(indexAt(event, 'output_index'))
    if (has(event, 'output_index')) addTo(streamed, indexAt(event, 'output_index'), event)
  }
  return [...new Set([...calling, ...copies.keys()])].map((index) =>
    joinCall(streamed.get(index) ?? [], copies.get(index) ?? []),
  )
}

/** Tools can also be declared inside a namespace, or by an item of the input. */
const hasHostedMcp = (parent: Place): boolean =>
  listAt(parent, 'tools').some((tool) => typeOf(tool) === 'mcp' || hasHostedMcp(tool))

export const responses: Format = {
  faultOf(request) {
    if (at(request, 'background').value)
      return 'background: its reply would be fetched round the gate; leave it out'
    if (has(request, 'prompt'))
      return 'prompt: a stored prompt can hold tools that run round the gate; send its text instead'
    const input = Array.isArray(at(request, 'input').value) ? listAt(request, 'input') : []
    const isHosted =
      [request, ...input].some(hasHostedMcp) || input.map(typeOf).includes('mcp_approval_response')
    return isHosted ? HOSTED_MCP : undefined
  },
  meaningOf,
  billOf: (document) => (has(document, 'response') ? at(document, 'response') : document),
  callsOfReply: (reply) => listAt(reply, 'output').filter(isCall).map(callOf),
  callsOfStream,
  wordError: (body) => ({ type: 'error', code: body.error.code, message: body.error.message, ...body }),
  wordFailure({ error: { code, message } }) {
    // Codex stops and shows the message only for the code `invalid_prompt`. After any other, it asks again.
    const isFinal = code === 'firewall_blocked' || code === 'firewall_already_used'
    const error = { code: isFinal ? 'invalid_prompt' : code, message }
    const response = { object: 'response', status: 'failed', output: [], error }
    return formatEvent({
      event: 'response.failed',
      data: JSON.stringify({ type: 'response.failed', response }),
    })
  },
  ping: ':\n\n',
  // Codex does not count a comment as activity, and the SDKs refuse any event before `response.created`.
  laterPing: ':\n\nevent: keepalive\ndata: {"type":"keepalive"}\n\n',
}
