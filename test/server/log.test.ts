import { sql } from 'drizzle-orm'
import { expect, test } from 'vitest'
import { createLog } from '../../src/server/log.js'
import { useHoldpoint } from '../support/holdpoint.js'

const METRICS_TOKEN = 'metrics-'.repeat(4)
const app = await useHoldpoint({ HOLDPOINT_METRICS_TOKEN: METRICS_TOKEN })

test("a database error is logged with its code and without the query's values", async () => {
  const lines = []
  const log = createLog('info', { write: (line) => lines.push(line) })
  const secret = ['private', 'value'].join('-')
  for (const query of [sql`select ${secret}::text::int`, sql`select missing where 'a' = ${secret}`]) {
    await app
      .store()
      .db.execute(query)
      .catch((err) => log.error({ err }, 'failed'))
  }
  expect(lines.map((line) => JSON.parse(line).err.code)).toEqual(['22P02', '42703'])
  expect(lines.join()).not.toContain(secret)
})

test('metrics count verdicts, the queue, decisions, Slack errors and requests', async () => {
  app.slack.intercept = (method) => (method === 'chat.postMessage' ? { error: 'not_in_channel' } : undefined)
  const agent = await app.agent()
  await agent.hold()
  await app.decide(await agent.hold(), 'rejected')
  const scrape = async () => (await app.request('GET', '/metrics')).text
  await expect.poll(scrape).toMatch(/holdpoint_slack_errors_total{code="not_in_channel"} \d/)
  expect((await scrape()).split('\n')).toEqual(
    expect.arrayContaining([
      'holdpoint_verdicts_total{verdict="pending_approval"} 2',
      'holdpoint_pending_approvals 1',
      'holdpoint_time_to_decide_seconds_count 1',
      'holdpoint_outbox_depth 2',
      'holdpoint_request_duration_seconds_count{route="POST /api/v1/firewall/evaluate",status="400"} 2',
    ]),
  )
})

test('the metrics token reads the metrics, and is unknown everywhere else', async () => {
  const statusOf = async (path) => (await app.request('GET', path, { token: METRICS_TOKEN })).status
  const paths = [
    '/metrics',
    '/api/workspaces',
    '/api/workspace/firewall/policy',
    '/api/v1/firewall/approvals/1',
  ]
  expect(await Promise.all(paths.map(statusOf))).toEqual([200, 401, 401, 401])
})
