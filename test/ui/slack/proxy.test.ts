import { once } from 'node:events'
import { createServer } from 'node:http'
import { connect } from 'node:net'
import { pipeline } from 'node:stream'
import { afterAll, expect, onTestFinished, test } from 'vitest'
import { startHoldpoint } from '../../support/holdpoint.js'

/** Each tunnel's port, and all that was sent through it. */
const tunnels = []
const proxy = createServer().on('connect', (request, client) => {
  const tunnel = { port: request.url.split(':')[1], sent: '' }
  tunnels.push(tunnel)
  client.write('HTTP/1.1 200 OK\r\n\r\n')
  pipeline(client, connect(tunnel.port, '127.0.0.1'), client, () => {})
  client.on('data', (bytes) => {
    tunnel.sent += bytes
  })
})
await once(proxy.listen(0, '127.0.0.1'), 'listening')
afterAll(() => void proxy.close())
const address = `127.0.0.1:${proxy.address().port}`

/** Holds a call and approves it over the socket. Returns what went through the proxy. */
async function proxiedWith(settings) {
  tunnels.length = 0
  const app = await startHoldpoint({ SLACK_APP_TOKEN: 'xapp-for-tests', ...settings })
  onTestFinished(() => app.stop())
  const agent = await app.agent()
  const id = await agent.hold()
  const payload = app.slack.press(await app.card(id), 'approve', 'U0ADMIN')
  await expect.poll(() => app.slack.sockets.size).toBe(1)
  for (const socket of app.slack.sockets)
    socket.send(JSON.stringify({ type: 'interactive', envelope_id: id, payload }))
  expect((await agent.poll(id, 10)).state).toBe('approved')
  return tunnels.map(({ sent }) => sent).join('\n')
}

test("Slack's API and socket go through the proxy, and the callback does not", async () => {
  const sent = await proxiedWith({ HTTPS_PROXY: `http://${address}`, http_proxy: address })
  expect(sent).toMatch('POST /api/chat.postMessage')
  expect(sent).toMatch(/upgrade: websocket/i)
  expect(sent).not.toMatch('/callback')
})

test('a host in NO_PROXY is reached directly', async () => {
  expect(await proxiedWith({ HTTP_PROXY: address, NO_PROXY: 'example.com, 127.0.0.1' })).toBe('')
})
