import { setTimeout as sleep } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { FIREWALL, someCall } from '../support/api.js'
import { useHoldpoint } from '../support/holdpoint.js'

const app = await useHoldpoint()

test('parked polls wake with the decision', async () => {
  const agent = await app.agent()
  const id = await agent.hold()
  const polls = Promise.all([agent.poll(id, 55), agent.poll(id, 55)])
  expect(await Promise.race([polls, sleep(200, 'parked')])).toBe('parked')
  await app.decide(id, 'approved')
  expect((await polls).map(({ state }) => state)).toEqual(['approved', 'approved'])
})

test('a poll ends with its wait, with the deadline, or when a notification was lost', async () => {
  const workspace = await app.workspace({
    rules: [{ tool_name_glob: 'brief', verdict: 'pending_approval', review: { expires_in: '1s' } }],
  })
  const agent = await workspace.agent()
  const id = await agent.hold()
  expect((await agent.poll(id, 0.1)).state).toBe('pending')
  const polls = Promise.all([agent.poll(id, 55), agent.poll(await agent.hold({ tool_name: 'brief' }), 55)])
  await app.query(`update approvals set state = 'rejected', settled_at = now() where id = '${id}'`)
  expect((await polls).map(({ state }) => state)).toEqual(['rejected', 'expired'])
})

test("an agent's view has no arguments; a reviewer's has them masked", async () => {
  const workspace = await app.workspace({ rules: [{ verdict: 'pending_approval', redact: ['$.card'] }] })
  const agent = await workspace.agent()
  const call = {
    tool_name: 'pay',
    arguments: { card: { number: 4242 }, auth: [{ Token: 'sesame' }], token: 7 },
  }
  const id = await agent.hold(call)
  expect(await agent.poll(id)).not.toHaveProperty('arguments')
  const masked = '{"auth":[{"Token":"[masked]"}],"card":"[masked]","token":7}'
  expect(await workspace.approval(id)).toMatchObject({
    arguments: masked,
    masked: ['$.auth[0].Token', '$.card'],
  })
  expect((await workspace.events({ call: id }))[0].arguments).toBe(masked)
  const changed = { ...call, arguments: { ...call.arguments, card: { number: 1 } } }
  expect(await agent.hold(changed), 'masked values are still bound').not.toBe(id)
})

test('paging through a queue that is draining misses nothing', async () => {
  const workspace = await app.workspace()
  const agent = await workspace.agent()
  const ids = []
  while (ids.length < 7) ids.push(await agent.hold(someCall()))
  const seen = []
  for (let cursor = ''; cursor !== null; ) {
    const page = await workspace.ok('GET', `${FIREWALL}/approvals?limit=3&cursor=${cursor}`)
    for (const { id } of page.approvals) seen.push((await workspace.decide(id, 'rejected')).body.id)
    cursor = page.next_cursor
  }
  expect(seen).toEqual(ids)
})

test('events page newest first, and filter', async () => {
  const workspace = await app.workspace({
    default_verdict: 'allow',
    rules: [{ tool_name_glob: 'c', verdict: 'deny' }],
  })
  const agent = await workspace.agent()
  for (const tool_name of ['a', 'b', 'c']) await agent.evaluate({ tool_name })
  const first = await workspace.ok('GET', `${FIREWALL}/events?type=evaluated&limit=2`)
  const last = await workspace.ok(
    'GET',
    `${FIREWALL}/events?type=evaluated&limit=2&cursor=${first.next_cursor}`,
  )
  expect([[...first.events, ...last.events].map(({ tool }) => tool), last.next_cursor]).toEqual([
    ['c', 'b', 'a'],
    null,
  ])
  const tools = async (query) => (await workspace.events(query)).map(({ tool }) => tool)
  expect(await tools({ verdict: 'deny' })).toEqual(['c'])
  expect(await tools({ agent: agent.name, tool: 'b' })).toEqual(['b'])
  expect(await tools({ since: '2999-01-01T00:00:00Z' })).toEqual([])
})
