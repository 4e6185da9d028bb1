import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { defineConfig } from 'vitest/config'

const onPostgres = process.env.TEST_DATABASE_URL !== undefined

const touchesDatabase = (file: string): boolean =>
  /support\/(?:holdpoint|database|release|agents-gate)\.js'|\buseRelay\b/.test(readFileSync(file, 'utf8'))

// Most tests run on either database, and a few are about one of them.
const files = readdirSync('test', { recursive: true, encoding: 'utf8' })
  .map((name) => join('test', name))
  .filter((file) => file.endsWith('.test.ts'))
  .filter((file) => !file.endsWith(onPostgres ? '.embedded.test.ts' : '.postgres.test.ts'))

export default defineConfig(({ mode }) => ({
  test: {
    // `--mode database` leaves out the tests that a second database could not change.
    include: mode === 'database' ? files.filter(touchesDatabase) : files,
    globalSetup: 'test/support/template.ts',
    // The files of one worker share their imports, which otherwise take longer than most tests.
    isolate: false,
    testTimeout: 60_000,
    hookTimeout: 90_000,
    maxWorkers: 2,
    expect: { poll: { timeout: 20_000, interval: 25 } },
  },
}))
