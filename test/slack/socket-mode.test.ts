import { once } from 'node:events'
import { expect, test } from 'vitest'
import { useHoldpoint } from '../support/holdpoint.js'

const app = await useHoldpoint({ SLACK_APP_TOKEN: 'xapp-for-tests', SLACK_SIGNING_SECRET: undefined })
const agent = await app.agent()

async function approveOverSocket() {
  const id = await agent.hold()
  const payload = app.slack.press(await app.card(id), 'approve', 'U0ADMIN')
  await expect
    .poll(() => [...app.slack.sockets].filter((socket) => socket.readyState === socket.OPEN).length)
    .toBe(1)
  const [socket] = app.slack.sockets
  socket.send(JSON.stringify({ type: 'interactive', envelope_id: id, payload }))
  const [acknowledgement] = await once(socket, 'message')
  expect(JSON.parse(acknowledgement).envelope_id).toBe(id)
  return (await agent.poll(id, 10)).state
}

test('a click arrives over the socket, and the HTTP endpoint is closed', async () => {
  expect(await approveOverSocket()).toBe('approved')
  expect((await app.request('POST', '/slack/events')).status).toBe(404)
})

test.each([
  ['drops', (socket) => socket.terminate()],
  ['is asked to refresh', (socket) => socket.send('{"type":"disconnect","reason":"refresh_requested"}')],
])('the app reconnects after the socket %s', async (_, end) => {
  const [socket] = app.slack.sockets
  end(socket)
  await once(socket, 'close')
  expect(await approveOverSocket()).toBe('approved')
})
