import { setImmediate as yieldToOthers } from 'node:timers/promises'
import { and, between, max, min, type SQL, sql } from 'drizzle-orm'
import { approvals } from '../../db/schema/approvals.js'
import type { Db } from '../../db/store.js'

/** Other requests get a turn between two chunks, so each is about this large at most. */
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
  for (const { first, last } of chunks) {
    // The embedded database answers without letting other work run.
    await yieldToOthers()
    picked.push(await pick(and(where, between(approvals.seq, first ?? 0, last ?? 0))))
  }
  return picked.flat()
}
