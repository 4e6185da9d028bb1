import { expect, test } from 'vitest'
import { useHoldpoint } from '../support/holdpoint.js'
import { holdpoint } from '../support/process.js'

const app = await useHoldpoint()
const review = { editable: ['$.amount', '$.order'], standing: { max: '1h', calls: 5, same: ['$.order'] } }
await app.setPolicy({ default_verdict: 'pending_approval', review })
const agent = await app.agent({ name: 'biller' })
const run = (line) =>
  holdpoint(line.split(' '), { env: { HOLDPOINT_URL: app.url(), HOLDPOINT_KEY: app.admin } })
const refund = (order) => ({ tool_name: 'refund', arguments: { amount: 400, order } })

test('--set reads each value as the type that the call has there', async () => {
  const id = await agent.hold(refund('1'))
  expect(await run(`approvals approve ${id} --set amount=1,000`)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('1 or 1000'),
  })
  const { stdout } = await run(`approvals approve ${id} --set amount=40 --set $.order=2`)
  expect(stdout).toMatch(
    /approved with changes: \$.amount from 400 to 40, \$.order from "1" to "2"\n.* is approved/,
  )
})

test('a standing approval is granted, listed and ended', async () => {
  const id = await agent.hold(refund('A'))
  expect((await run(`approvals approve ${id} --standing 15m`)).stdout).toContain('up to 5 more calls')
  expect((await run('standing list')).stdout).toMatch(
    /0 of 5 calls +calls of refund by biller with \$.order = "A"/,
  )
  await run(`standing end ${id}`)
  expect((await agent.poll(id)).standing.ended_by).not.toBeNull()
})
