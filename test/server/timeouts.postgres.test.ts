import { sql } from 'drizzle-orm'
import { expect, test } from 'vitest'
import { someCall } from '../support/api.js'
import { useHoldpoint } from '../support/holdpoint.js'

const app = await useHoldpoint()

test('calls that wait too long for the database get 503, wherever they wait, and hold nothing', async () => {
  const agents = await Promise.all(Array.from({ length: 14 }, async () => (await app.workspace()).agent()))
  const answers = await app.store().db.transaction(async (tx) => {
    await tx.execute(sql`lock table approvals`)
    return Promise.all(agents.map((agent) => agent.evaluate(someCall())))
  })
  expect(answers.map(({ status, body }) => `${status} ${body.error.code}`)).toEqual(
    Array(14).fill('503 unavailable'),
  )
  expect(await app.query('select id from approvals')).toEqual([])
})
