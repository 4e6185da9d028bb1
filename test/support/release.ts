// A server on a database that an earlier release wrote.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { PGlite } from '@electric-sql/pglite'
import postgres from 'postgres'
import { afterAll } from 'vitest'
import { emptyDatabase } from './database.js'
import { startHoldpoint } from './holdpoint.js'

async function restore({ DATABASE_URL, HOLDPOINT_DATA_DIR }, dump) {
  if (DATABASE_URL) {
    const client = postgres(DATABASE_URL)
    await client.unsafe(dump).finally(() => client.end())
  } else {
    const client = await PGlite.create(join(HOLDPOINT_DATA_DIR, 'database'))
    await client.exec(dump).finally(() => client.close())
  }
}

/** `more` is SQL that adds what the fixture lacks, in that release's shapes. */
export async function useRelease(version, more = '') {
  const database = await emptyDatabase({ migrated: false })
  await restore(database.settings, readFileSync(`test/fixtures/release-${version}.sql`, 'utf8') + more)
  const app = await startHoldpoint({}, database)
  afterAll(() => app.stop())

  /** Presses Approve on the card that the release posted. */
  async function approveStoredCard(id) {
    const [card] = await app.query(`select channel, ts from cards where approval_id = '${id}'`)
    const blocks = [{ type: 'actions', elements: [{ type: 'button', action_id: 'approve', value: id }] }]
    await app.click({ ...card, blocks }, 'approve', 'U0ADMIN')
  }
  return { ...app, approveStoredCard, agent: app.agentWith({ token: 'agent-token-for-tests' }) }
}
