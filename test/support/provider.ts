// A stand-in for a model provider on loopback, and replies in its three formats.
import { text } from 'node:stream/consumers'
import { startStandIn } from './agents-gate.js'

export const SSE = { 'content-type': 'text/event-stream' }

/** Small pieces, cut without regard for surrogate pairs. */
const piecesOf = (text) => text.match(/[\s\S]{1,5}/g) ?? []

/**
 * Each takes `{ text, calls: [{ id, name, arguments }] }`, where `arguments` is JSON text, and gives the reply
 * `whole` and as `events`. It has used 1,000 input tokens, of which 400 were cached, and 100 output tokens.
 */
export const REPLIES = {
  chat({ text = '', calls = [], model = 'gpt-4o' }, request = {}) {
    const head = { id: `chatcmpl-${Math.random()}`, created: 1, model }
    const usage = {
      prompt_tokens: 1000,
      completion_tokens: 100,
      prompt_tokens_details: { cached_tokens: 400 },
    }
    const finish_reason = calls.length ? 'tool_calls' : 'stop'
    const tool_calls = calls.map(({ id, ...rest }) => ({ id, type: 'function', function: rest }))
    const hasUsage = request.stream_options?.include_usage
    const chunk = (delta, finish_reason = null) => ({
      ...{ ...head, object: 'chat.completion.chunk', choices: [{ index: 0, delta, finish_reason }] },
      ...(hasUsage && { usage: null }),
    })
    const message = { role: 'assistant', content: text, ...(calls.length && { tool_calls }) }
    return {
      whole: JSON.stringify({
        ...head,
        object: 'chat.completion',
        choices: [{ index: 0, message, finish_reason }],
        usage,
      }),
      events: [
        chunk({ role: 'assistant', content: text }),
        ...tool_calls.flatMap((call, index) => [
          chunk({ tool_calls: [{ index, ...call, function: { ...call.function, arguments: '' } }] }),
          ...piecesOf(call.function.arguments).map((piece) =>
            chunk({ tool_calls: [{ index, function: { arguments: piece } }] }),
          ),
        ]),
        chunk({}, finish_reason),
        ...(hasUsage ? [{ ...chunk({}), choices: [], usage }] : []),
        '[DONE]',
      ],
    }
  },

  /** `items` are further items of the output, of any kind. */
  responses({ text = '', calls = [], items = [], model = 'gpt-4o' }) {
    const part = { type: 'output_text', text, annotations: [] }
    const output = [
      ...(text
        ? [{ type: 'message', id: 'msg_1', role: 'assistant', status: 'completed', content: [part] }]
        : []),
      ...calls.map(({ id, ...rest }) => ({
        type: 'function_call',
        id: `fc_${id}`,
        call_id: id,
        status: 'completed',
        ...rest,
      })),
      ...items,
    ]
    const usage = {
      input_tokens: 1000,
      output_tokens: 100,
      total_tokens: 1100,
      input_tokens_details: { cached_tokens: 400 },
    }
    const response = {
      id: `resp_${Math.random()}`,
      object: 'response',
      model,
      status: 'completed',
      output,
      usage,
    }
    function progressOf(item) {
      const [added, content_index] = ['output_item.added', 0]
      if (item.type === 'message') {
        return [
          [added, { item: { ...item, content: [] } }],
          ['content_part.added', { content_index, part: { ...part, text: '' } }],
          ['output_text.delta', { content_index, delta: text }],
        ]
      }
      const [key, kind] =
        item.type === 'function_call'
          ? ['arguments', 'function_call_arguments']
          : ['input', 'custom_tool_call_input']
      if (typeof item[key] !== 'string') return [[added, { item }]]
      return [
        [added, { item: { ...item, [key]: '' } }],
        ...piecesOf(item[key]).map((delta) => [`${kind}.delta`, { delta }]),
        [`${kind}.done`, { [key]: item[key] }],
      ]
    }
    const events = [
      ['created', { response: { ...response, status: 'in_progress', output: [], usage: null } }],
      ...output.flatMap((item, output_index) =>
        [...progressOf(item), ['output_item.done', { item }]].map(([type, rest]) => [
          type,
          { output_index, item_id: item.id, ...rest },
        ]),
      ),
      ['completed', { response }],
    ]
    return {
      whole: JSON.stringify(response),
      events: events.map(([type, rest], sequence_number) => ({
        type: `response.${type}`,
        sequence_number,
        ...rest,
      })),
    }
  },

  messages({ text = '', calls = [], items = [], model = 'claude-sonnet-4-5' }) {
    const usage = { input_tokens: 600, cache_read_input_tokens: 400, output_tokens: 100 }
    const stop_reason = calls.length ? 'tool_use' : 'end_turn'
    const message = {
      id: `msg_${Math.random()}`,
      type: 'message',
      role: 'assistant',
      model,
      stop_reason,
      usage,
    }
    const blocks = [
      ...(text ? [[{ type: 'text', text }, { text: '' }, [{ type: 'text_delta', text }]]] : []),
      ...calls.map(({ id, name, arguments: json }, index) => [
        { type: 'tool_use', id, name, input: `<input ${index}>` },
        { input: {} },
        piecesOf(json).map((partial_json) => ({ type: 'input_json_delta', partial_json })),
      ]),
      ...items.map((item) => [item, {}, []]),
    ]
    const whole = JSON.stringify({ ...message, content: blocks.map(([block]) => block) })
    return {
      whole: whole.replace(/"<input (\d+)>"/g, (_, index) => calls[index].arguments || '{}'),
      events: [
        {
          type: 'message_start',
          message: { ...message, content: [], stop_reason: null, usage: { ...usage, output_tokens: 1 } },
        },
        ...blocks.flatMap(([block, emptied, deltas], index) => [
          { type: 'content_block_start', index, content_block: { ...block, ...emptied } },
          ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
          { type: 'content_block_stop', index },
        ]),
        { type: 'message_delta', delta: { stop_reason }, usage: { input_tokens: null, output_tokens: 100 } },
        { type: 'message_stop' },
      ],
    }
  },
}

export const streamOf = (events) =>
  events
    .map(
      (event) =>
        `${event.type ? `event: ${event.type}\n` : ''}data: ${typeof event === 'string' ? event : JSON.stringify(event)}\n\n`,
    )
    .join('')

/**
 * `script(body, response, replyOf)` gives what the model says, as `REPLIES` take it; or else it answers by itself,
 * and gives nothing.
 */
export async function startProvider(script) {
  const [requests, sent] = [[], []]
  const server = await startStandIn(async (request, response) => {
    const raw = await text(request)
    const body = raw ? JSON.parse(raw) : {}
    requests.push({ url: request.url, headers: request.headers, raw, body })
    const format = /chat|responses|messages/.exec(request.url)?.[0]
    const replyOf = (said) => REPLIES[format](said, body)
    const said = await script(body, response, replyOf)
    if (!said || said === response) return
    const { whole, events } = replyOf(said)
    sent.push(body.stream ? streamOf(events) : whole)
    response.writeHead(200, body.stream ? SSE : { 'content-type': 'application/json' }).end(sent.at(-1))
  })
  return { url: server.url, stop: server.stop, requests, sent }
}
