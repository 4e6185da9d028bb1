// Anthropic's Messages.
import { at, has, indexAt, listAt, type Place, textAt, unreadable } from '../reading/document.js'
import {
  type Format,
  HOSTED_MCP,
  itemAsCall,
  joinedArguments,
  type Meaning,
  objectArguments,
  type ToolCall,
  typeOf,
} from './format.js'

/** What the model says, and what the provider's own tools did. Every other kind of block is a call. */
const PASSIVE = new Set([
  ...[
    'text',
    'thinking',
    'redacted_thinking',
    'compaction',
    'fallback',
    'container_upload',
    'server_tool_use',
  ],
  ...['mcp_tool_use', 'mcp_tool_result', 'mcp_tool_listing'],
  ...['web_search_tool_result', 'web_fetch_tool_result', 'tool_search_tool_result', 'advisor_tool_result'],
  ...[
    'code_execution_tool_result',
    'bash_code_execution_tool_result',
    'text_editor_code_execution_tool_result',
  ],
])

const isCall = (block: Place): boolean => !PASSIVE.has(typeOf(block))

function callOf(block: Place, deltas: Place[] = []): ToolCall {
  if (typeOf(block) !== 'tool_use') {
    return deltas.length ? unreadable('a call of an unknown kind came in fragments') : itemAsCall(block)
  }
  const pieces = deltas.map((delta) => at(delta, 'partial_json'))
  const [whole, joined] = [objectArguments(at(block, 'input')), joinedArguments(pieces, 'string')]
  const isForeign = deltas.some((delta) => typeOf(delta) !== 'input_json_delta')
  if (isForeign || (joined.arguments && !/^\{\s*\}$/.test(whole.arguments)))
    unreadable('a call has two inputs')
  const [id, name, skill] = [textAt(block, 'id'), textAt(block, 'name'), textAt(block, 'toolset_name')]
  return { id, name, skill, ...(joined.arguments ? joined : whole) }
}

function meaningOf(event: Place): Meaning {
  const [type, index] = [typeOf(event), at(event, 'index').value ?? null]
  const begun = has(event, 'content_block') ? [at(event, 'content_block')] : []
  return {
    isCall: [...begun, ...listAt(event, 'message', 'content')].some(isCall),
    opens: begun.length ? index : undefined,
    isLast: type === 'message_stop',
    isError: type === 'error',
    continues: type === 'content_block_delta' ? index : undefined,
    belongsTo: index ?? undefined,
    isCutOff: at(event, 'delta', 'stop_reason').value === 'max_tokens',
    delta: at(event, 'delta').value,
  }
}

interface Block {
  start: Place
  deltas: Place[]
  isOpen: boolean
}

export function blocksOf(events: Place[]): Block[] {
  const blocks: Block[] = []
  for (const event of events) {
    for (const start of listAt(event, 'message', 'content')) blocks.push({ start, deltas: [], isOpen: false })
    if (has(event, 'content_block')) {
      // Some clients find a block by its index, and others by its position.
      if (indexAt(event, 'index') !== blocks.length) unreadable('a block is out of order')
      blocks.push({ start: at(event, 'content_block'), deltas: [], isOpen: true })
    } else if (typeOf(event).startsWith('content_block_')) {
      const block = blocks[indexAt(event, 'index')]
      if (!block?.isOpen) unreadable('a fragment belongs to no open block')
      if (typeOf(event) === 'content_block_stop') block.isOpen = false
      else block.deltas.push(at(event, 'delta'))
    }
  }
  return blocks
}

function callsOfStream(events: Place[]): ToolCall[] {
  return blocksOf(events)
    .filter(({ start }) => isCall(start))
    .map(({ start, deltas, isOpen }) =>
      isOpen ? unreadable('a call was not finished') : callOf(start, deltas),
    )
}

function isWhole({ deltas, isOpen }: Block): boolean {
  try {
    JSON.parse(deltas.map((delta) => textAt(delta, 'partial_json')).join(''))
    return !isOpen
  } catch {
    return false
  }
}

const cutOffCall: Format['cutOffCall'] = {
  ofReply(reply) {
    const last = at(reply, 'stop_reason').value === 'max_tokens' && listAt(reply, 'content').at(-1)
    return last && typeOf(last) === 'tool_use' ? last : undefined
  },
  ofStream(events) {
    const blocks = blocksOf(events)
    const last = blocks.at(-1)
    if (!last || typeOf(last.start) !== 'tool_use' || isWhole(last)) return []
    return events.filter((event) => at(event, 'index').value === blocks.length - 1)
  },
}

export const messages: Format = {
  faultOf: (request) =>
    listAt(request, 'mcp_servers').length || listAt(request, 'tools').map(typeOf).includes('mcp_toolset')
      ? HOSTED_MCP
      : undefined,
  meaningOf,
  billOf: (document) => (has(document, 'message') ? at(document, 'message') : document),
  callsOfReply: (reply) =>
    listAt(reply, 'content')
      .filter(isCall)
      .map((block) => callOf(block)),
  callsOfStream,
  cutOffCall,
  wordError: (body) => ({ type: 'error', ...body, error: { type: 'invalid_request_error', ...body.error } }),
  ping: 'event: ping\ndata: {"type": "ping"}\n\n',
}
