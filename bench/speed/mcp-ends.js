// The gateway's yardsticks. With UPSTREAM, a bare pass-through proxy; without it, an MCP server that does no work.
import { Agent, createServer, request } from 'node:http'
import { json } from 'node:stream/consumers'

const { UPSTREAM, PORT } = process.env
const agent = new Agent({ keepAlive: true })

function pass(incoming, response) {
  const outgoing = request(
    UPSTREAM,
    { method: incoming.method, headers: incoming.headers, agent },
    (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
  )
  incoming.pipe(outgoing).on('error', () => response.destroy())
}

async function serve(incoming, response) {
  const { id } = await json(incoming).catch(() => ({}))
  response.setHeader('content-type', 'application/json')
  response.end(JSON.stringify({ jsonrpc: '2.0', id, result: { content: [{ type: 'text', text: 'ran' }] } }))
}

createServer(UPSTREAM ? pass : serve).listen(Number(PORT), '127.0.0.1')
