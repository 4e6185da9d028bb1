import { randomBytes } from 'node:crypto'
import { cpSync, mkdtempSync } from 'node:fs'
import { join } from 'node:path'
import postgres from 'postgres'
import { inject } from 'vitest'

/** With TEST_DATABASE_URL set, tests run on that PostgreSQL server, each in a database of its own. */
export const POSTGRES_URL = process.env.TEST_DATABASE_URL

export const unique = () => randomBytes(6).toString('hex')

/** An empty directory that is removed when the run ends. */
export const scratchDir = () => mkdtempSync(join(inject('scratch'), 'dir-'))

export function embeddedDatabase({ migrated = true } = {}) {
  const directory = scratchDir()
  cpSync(inject('templates')[migrated ? 'migrated' : 'empty'], join(directory, 'database'), {
    recursive: true,
  })
  return { settings: { HOLDPOINT_DATA_DIR: directory }, drop: async () => {} }
}

/** The settings for a new database without data. It has its tables already, unless `migrated` is false. */
export async function emptyDatabase({ migrated = true } = {}) {
  if (!POSTGRES_URL) return embeddedDatabase({ migrated })
  const name = `holdpoint_test_${unique()}`
  const run = async (statement) => {
    const admin = postgres(POSTGRES_URL)
    await admin.unsafe(statement).finally(() => admin.end())
  }
  await run(`create database ${name} template ${migrated ? 'holdpoint_template' : 'template0'}`)
  const url = Object.assign(new URL(POSTGRES_URL), { pathname: name }).href
  return { settings: { DATABASE_URL: url }, drop: () => run(`drop database ${name} with (force)`) }
}
