import { defineConfig } from 'vitest/config'

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    // Most tests run on either database; a few are about one of them.
    exclude: [process.env.TEST_DATABASE_URL ? '**/*.embedded.test.ts' : '**/*.postgres.test.ts'],
    globalSetup: 'test/support/template.ts',
    testTimeout: 60_000,
    hookTimeout: 90_000,
    maxWorkers: 2,
    expect: { poll: { timeout: 20_000, interval: 25 } },
  },
})
