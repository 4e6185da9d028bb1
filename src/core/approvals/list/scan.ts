import { setImmediate as yieldToOthers } from 'node:timers/promises'
import { and, between, max, min, type SQL, sql } from 'drizzle-orm'
import { approvals } from '../../../platform/db/schema/approvals.js'
import type { Db } from '../../../platform/db/store.js'

/** A chunk is about this large at most, so that other requests can run between chunks. */
const CHUNK_BYTES = 512 * 1024

/**
 * Narrows `where` by a test that only this process can make, and returns the `seq` of each approval that
 * passes. `pick` reads and tests one chunk of them; `bytes` is how much it reads of each.
 */
export async function scan(
  db: Db,
  where: SQL | undefined,
  bytes: SQL,
  pick: (chunk: SQL | undefined) => Promise<number[]>,
): Promise<number[]> {
  const chunk = sql`sum(${bytes}) over (order by ${approvals.seq}) / ${sql.raw(String(CHUNK_BYTES))}`
  const rows = db
    .select({ seq: approvals.seq, chunk: chunk.as('chunk') })
    .from(approvals)
    .where(where)
    .as('sized')
  const chunks = await db
    .select({ first: min(rows.seq), last: max(rows.seq) })
    .from(rows)
    .groupBy(sql`chunk`)
  const picked: number[][] = []
  // Two loops share the chunks, so that the database reads one while this process tests another.
  async function work(): Promise<void> {
    for (let next = chunks.pop(); next; next = chunks.pop()) {
      // The embedded database answers without letting other work run.
      await yieldToOthers()
      picked.push(await pick(and(where, between(approvals.seq, next.first ?? 0, next.last ?? 0))))
    }
  }
  await Promise.all([work(), work()])
  return picked.flat()
}
