// A model and an MCP server whose answers are as long as the request asks: by `model`, or by the tool's `bytes`.
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { buffer } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'

const WORDS = 'the invoice of this customer was paid twice so one payment goes back'.split(' ')
const usage = { prompt_tokens: 1000, completion_tokens: 20, total_tokens: 1020 }
const results = new Map()

/** A model is named `<tool>-<tokens>-<tokens a second>`, where 0 means no end and no pause. */
async function stream(response, tool, tokens, perSecond) {
  const head = {
    id: `chatcmpl-${randomUUID()}`,
    object: 'chat.completion.chunk',
    created: 1,
    model: 'gpt-4o',
  }
  const start = `data: ${JSON.stringify({ ...head, system_fingerprint: 'fp_0123456789' }).slice(0, -1)}`
  const event = (delta, finish = null) =>
    `${start},"choices":[{"index":0,"delta":${JSON.stringify(delta)},"logprobs":null,"finish_reason":${JSON.stringify(finish)}}],"usage":null}\n\n`
  response.writeHead(200, { 'content-type': 'text/event-stream' })
  for (let sent = 0; (tokens === 0 || sent < tokens) && !response.destroyed; sent++) {
    const content = ` ${WORDS[Math.floor(Math.random() * WORDS.length)]}`
    if (!response.write(event({ content }))) await once(response, 'drain')
    if (perSecond) await sleep(1000 / perSecond)
  }
  const call = { name: tool, arguments: JSON.stringify({ id: randomUUID() }) }
  response.write(event({ tool_calls: [{ index: 0, id: randomUUID(), type: 'function', function: call }] }))
  response.end(
    `${event({}, 'tool_calls')}data: ${JSON.stringify({ ...head, choices: [], usage })}\n\ndata: [DONE]\n\n`,
  )
}

function resultOf(bytes) {
  const text = 'const line = "some source code"\n'.repeat(bytes / 35)
  if (!results.has(bytes))
    results.set(bytes, Buffer.from(JSON.stringify({ id: 1, result: { content: [{ text }] } })))
  return results.get(bytes)
}

async function serve(request, response) {
  const start = (await buffer(request).catch(() => Buffer.of())).toString('utf8', 0, 200)
  const [, tool, tokens, perSecond] = /"model":"(\w+)-(\d+)-(\d+)"/.exec(start) ?? []
  if (tool) return stream(response, tool, Number(tokens), Number(perSecond))
  // Written before the end, so that the length is not declared.
  response
    .setHeader('content-type', 'application/json')
    .write(resultOf(Number(/"bytes":(\d+)/.exec(start)?.[1] ?? 0)))
  response.end()
}

createServer(serve).listen(Number(process.env.PORT), '127.0.0.1')
