import { pino } from 'pino'
import { expect, onTestFinished, test } from 'vitest'
import { handlerFor, newJob } from '../../src/jobs/job.js'
import { enqueue } from '../../src/jobs/outbox.js'
import { startWorker } from '../../src/jobs/worker.js'
import { useHoldpoint } from '../support/holdpoint.js'

const noSlack = { SLACK_BOT_TOKEN: undefined, SLACK_SIGNING_SECRET: undefined }
const app = await useHoldpoint(noSlack)
const { db } = app.store()

const GREETING = {
  name: 'greeting',
  queue: 'greetings',
  keyOf: ({ to, times }) => ({ subject: to, part: String(times) }),
  payloadOf: ({ subject, part }) => ({ to: subject, times: Number(part) }),
}

test("without Slack, another kind of job runs by its own retry rule, and Slack's jobs wait untouched", async () => {
  const id = await (await app.agent()).hold()
  const [runs, retries] = [[], []]
  const run = async (payload) => {
    if (runs.push(payload) < 3) throw new Error('not yet')
    return { burst: 1, intervalSeconds: 0 }
  }
  const retry = ({ message }, failures) => {
    retries.push([message, failures])
    return { error: message, scope: 'lane', afterSeconds: 0 }
  }
  const payload = { to: 'world', times: 2 }
  await enqueue(db, [newJob(GREETING, payload, { workspaceId: 'any', priority: 0 })])
  const database = { db, listen: async () => {} }
  onTestFinished(await startWorker(database, [handlerFor(GREETING, run, retry)], pino({ level: 'silent' })))

  await expect
    .poll(() => app.query('select subject, failures, lease from jobs'))
    .toEqual([{ subject: id, failures: 0, lease: null }])
  expect(runs).toEqual([payload, payload, payload])
  expect(retries).toEqual([
    ['not yet', 0],
    ['not yet', 1],
  ])
})
