import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { defineConfig } from 'vitest/config'

const onPostgres = process.env.TEST_DATABASE_URL !== undefined

/** The SQL is all in `core/`, `platform/` and `server/`, but for what the relay and the gateway keep. */
const dependsOnDatabase = (file: string): boolean =>
  /^test.(?:core|platform|server|api.relay.holds|api.gateway.faults|ui.slack.delivery)/.test(file) ||
  readFileSync(file, 'utf8').includes('POSTGRES_URL')

// Most tests run on either database, and a few are about one of them.
const files = readdirSync('test', { recursive: true, encoding: 'utf8' })
  .map((name) => join('test', name))
  .filter((file) => file.endsWith('.test.ts'))
  .filter((file) => !file.endsWith(onPostgres ? '.embedded.test.ts' : '.postgres.test.ts'))

export default defineConfig(({ mode }) => ({
  test: {
    // `--mode database` leaves out the tests that a second database could not change.
    include: mode === 'database' ? files.filter(dependsOnDatabase) : files,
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
