// A model that does no work. It makes one new call; asked for a stream, it sends some text at once.
import { randomUUID } from 'node:crypto'
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'

const usage = { prompt_tokens: 1000, completion_tokens: 20, total_tokens: 1020 }

async function serve(request, response) {
  const { stream } = await json(request).catch(() => ({}))
  const head = { id: `chatcmpl-${randomUUID()}`, created: 1, model: 'gpt-4o' }
  if (stream) {
    const event = (rest) =>
      `data: ${JSON.stringify({ ...head, object: 'chat.completion.chunk', ...rest })}\n\n`
    response.writeHead(200, { 'content-type': 'text/event-stream' })
    response.write(event({ choices: [{ index: 0, delta: { role: 'assistant', content: 'Hello' } }] }))
    return setTimeout(() => response.end(`${event({ choices: [], usage })}data: [DONE]\n\n`), 5)
  }
  const call = { name: 'read', arguments: JSON.stringify({ table: 'invoices', id: randomUUID() }) }
  const message = {
    role: 'assistant',
    tool_calls: [{ id: `call_${randomUUID()}`, type: 'function', function: call }],
  }
  const choices = [{ index: 0, message, finish_reason: 'tool_calls' }]
  response.setHeader('content-type', 'application/json')
  response.end(JSON.stringify({ ...head, object: 'chat.completion', choices, usage }))
}

createServer(serve).listen(Number(process.env.PORT), '127.0.0.1')
