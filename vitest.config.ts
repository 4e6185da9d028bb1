import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { defineConfig } from 'vitest/config'

const onPostgres = process.env.TEST_DATABASE_URL !== undefined

/** What is particular to the embedded database, and enough of the rest to run the gate's, the log's and the upgrades' SQL. */
const EMBEDDED_CHECK =
  /\.embedded\.|server.(?:release|restore)|core.(?:approvals.(?:list|retention)|gate.(?:limits|resubmit|standing|stops)|log.order)/

// Most tests run on either database, and a few are about one of them.
const files = readdirSync('test', { recursive: true, encoding: 'utf8' })
  .map((name) => join('test', name))
  .filter((file) => file.endsWith('.test.ts'))
  .filter((file) => !file.endsWith(onPostgres ? '.embedded.test.ts' : '.postgres.test.ts'))

export default defineConfig(({ mode }) => ({
  test: {
    // CI runs everything on PostgreSQL, which is quicker, and then `--mode embedded`.
    include: mode === 'embedded' ? files.filter((file) => EMBEDDED_CHECK.test(file)) : files,
    globalSetup: 'test/support/template.ts',
    // The files of one worker share their imports, which otherwise take longer than most tests.
    isolate: false,
    testTimeout: 60_000,
    hookTimeout: 90_000,
    // Most tests spend part of their time waiting, so three keep two cores busy.
    maxWorkers: 3,
    expect: { poll: { timeout: 20_000, interval: 25 } },
  },
}))
