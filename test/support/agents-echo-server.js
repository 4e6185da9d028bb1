// An MCP server reduced to a witness: it answers each request with the line it got, and every line before it.
import { createInterface } from 'node:readline'

const lines = []
for await (const line of createInterface({ input: process.stdin })) {
  lines.push(line)
  const { id, method, params } = JSON.parse(line)
  if (method === 'exit') process.exit(7)
  if (method === 'say') console.log(params.line)
  else if (id !== undefined && method && params?.name !== 'slow') {
    const result = { lines, env: Object.keys(process.env), isError: params?.name === 'failing' }
    console.log(JSON.stringify({ jsonrpc: '2.0', id, result }))
  }
}
