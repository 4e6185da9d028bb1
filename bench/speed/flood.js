// A runaway agent, in a process of its own: it sends large calls, and ignores Retry-After.
import { request } from 'node:http'

const { url, token, shape, connections, seconds } = JSON.parse(process.argv[2])
const SHAPES = {
  tiny: () => `[${'1,'.repeat(520_000)}1]`,
  string: () => JSON.stringify('some text '.repeat(104_000)),
}
const tail = Buffer.from(`"arguments":{"data":${SHAPES[shape]()}}}`)
const endsAt = Date.now() + seconds * 1000
const statuses = {}

function send() {
  const head = `{"tool_name":"import","run_id":"${Math.random()}",`
  const headers = { authorization: `Bearer ${token}`, 'content-length': head.length + tail.length }
  return new Promise((resolve) => {
    const sending = request(`${url}/api/v1/firewall/evaluate`, { method: 'POST', headers }, (response) =>
      response.resume().on('end', () => resolve(response.statusCode)),
    ).on('error', ({ code }) => resolve(code))
    sending.write(head)
    sending.end(tail)
  })
}

await Promise.all(
  Array.from({ length: connections }, async () => {
    do {
      const status = await send()
      statuses[status] = (statuses[status] ?? 0) + 1
    } while (Date.now() < endsAt)
  }),
)
console.log(JSON.stringify(statuses))
