// The official MCP client and the filesystem server, with the proxy between them. It writes ./refund.txt.
// Run it where `holdpoint` and `mcp-server-filesystem` are on PATH.
import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js'

const { HOLDPOINT_URL, HOLDPOINT_KEY } = process.env
const client = new Client({ name: 'example', version: '1.0.0' })
await client.connect(
  new StdioClientTransport({
    command: 'holdpoint',
    args: ['mcp', '--name', 'files', '--', 'mcp-server-filesystem', process.cwd()],
    env: { HOLDPOINT_URL, HOLDPOINT_KEY },
  }),
)

const call = {
  name: 'write_file',
  arguments: { path: 'refund.txt', content: 'Refunded 40 for order 1042\n' },
}
let text
// A model reads "pending, retry" and does this by itself.
do {
  const result = await client.callTool(call, undefined, { onprogress: ({ message }) => console.log(message) })
  text = result.content[0].text
} while (text.includes('is pending as approval'))

console.log(text)
await client.close()
