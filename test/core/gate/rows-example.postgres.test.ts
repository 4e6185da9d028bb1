import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { expect, onTestFinished, test } from 'vitest'
import { useHoldpoint } from '../../support/holdpoint.js'

const app = await useHoldpoint({ HOLDPOINT_PRIVATE_NETWORKS: '127.0.0.1/32' })

test('the example look-up tells how many rows a statement would touch, and runs none', async () => {
  await app.query('create table orders as select generate_series(1, 500) as id, 1 as total')
  await app.query('analyze orders')
  const env = { DATABASE_URL: app.settings.DATABASE_URL, PORT: '0' }
  const example = spawn(process.execPath, ['examples/lookups/rows.js'], { env })
  onTestFinished(() => void example.kill())
  const url = String((await once(example.stdout, 'data'))[0]).trim()
  await app.ok('PUT', '/api/workspace/upstreams/planner', { body: { kind: 'http', url } })
  const lookups = [{ upstream: 'planner', post: '/rows', show: { Rows: '{$.rows} of {$.table}' } }]
  await app.setPolicy({ rules: [{ verdict: 'pending_approval', lookups }] })
  const agent = await app.agent()
  for (const [sql, shown] of [
    ['update orders set total = 0', /Rows: 500 of orders/],
    ['delete from orders where id = 7', /Rows: 1 of orders/],
    ['select 1; commit; update orders set total = 0', /status 422/],
    ['with gone as (delete from orders) update orders set total = 0 where id = 7', /status 422/],
  ])
    await app.card(await agent.hold({ tool_name: 'db.write', arguments: { sql } }), shown)
  expect(await app.query('select sum(total)::int from orders')).toEqual([{ sum: 500 }])
})
