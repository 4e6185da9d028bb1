import { expect, test } from 'vitest'
import { threaded, useThreads } from '../../../src/platform/threads/pool.js'

useThreads(new URL('../../../dist/server/thread.js', import.meta.url))
const skim = threaded('skim', () => expect.fail('the task ran on the main thread'))

test("a workspace with many keys gets no more turns than another's one key", async () => {
  const finished = []
  const run = (owner, key) => skim('{"id":1}', { owner, key, size: 2 ** 20 }).then(() => finished.push(owner))
  // A thread that is still starting would keep its first task while the others work through the queue.
  for (const round of ['starting', 'started']) {
    finished.length = 0
    await Promise.all([
      ...Array.from({ length: 200 }, (_, key) => run('busy', `${round}${key}`)),
      run('other', 'key'),
    ])
  }
  expect(finished.indexOf('other')).toBeLessThan(100)
})
