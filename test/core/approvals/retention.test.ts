import { expect, test } from 'vitest'
import { someCall } from '../../support/api.js'
import { useHoldpoint } from '../../support/holdpoint.js'

const app = await useHoldpoint()

test('arguments and their copies are erased after retention_days from settlement; the record stays', async () => {
  await app.setPolicy({
    review: { expires_in: 'never' },
    rules: [{ tool_name_glob: 'read', verdict: 'allow' }],
  })
  await app.setSettings({ retention_days: 7 })
  const agent = await app.agent()
  const allowed = (await agent.evaluate(someCall({ tool_name: 'read' }))).body.id
  const [old, recent, open] = [await agent.hold(), await agent.hold(), await agent.hold()]
  for (const id of [old, recent]) await app.decide(id, 'rejected')
  const before = await app.approval(old)
  await Promise.all([app.age(old, '8 days'), app.age(recent, '6 days'), app.age(open, '90 days')])
  await app.query(`update events set at = at - interval '8 days'`)

  await app.restart()
  const copyOf = async (call) => (await app.events({ call }))[0].arguments
  await expect.poll(() => copyOf(allowed)).toBeNull()
  expect(await app.approval(old)).toMatchObject({
    arguments: null,
    args_hash: before.args_hash,
    state: 'rejected',
  })
  expect(await copyOf(old)).toBeNull()
  for (const id of [recent, open])
    expect([(await app.approval(id)).arguments, await copyOf(id)].join()).toMatch(/sql.*sql/)
})
