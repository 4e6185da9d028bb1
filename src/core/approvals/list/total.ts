import { and, count, desc, eq, gt, lte, type SQL, sql } from 'drizzle-orm'
import { LRUCache } from 'lru-cache'
import { approvals } from '../../../platform/db/schema/approvals.js'
import type { Db } from '../../../platform/db/store.js'

const RECOUNT_MS = 60_000

export async function countApprovals(db: Db, where: SQL | undefined): Promise<number> {
  const [row] = await db.select({ total: count() }).from(approvals).where(where)
  return row?.total ?? 0
}

/**
 * Counts all of a workspace's approvals, exactly, without reading its history each time. Approvals are
 * never deleted, so the count of those over a minute old is cached. A `seq` is taken before its commit, but no
 * transaction lasts a minute, so that count cannot still grow.
 */
export function createCountAll(db: Db): (workspaceId: string) => Promise<number> {
  const inWorkspace = (id: string): SQL => eq(approvals.workspaceId, id)
  const older = new LRUCache<string, { upTo: number; total: number }>({
    max: 1000,
    ttl: RECOUNT_MS,
    ignoreFetchAbort: true,
    async fetchMethod(id) {
      const [last] = await db
        .select({ seq: approvals.seq })
        .from(approvals)
        .where(and(inWorkspace(id), sql`${approvals.createdAt} < now() - interval '1 minute'`))
        .orderBy(desc(approvals.seq))
        .limit(1)
      const upTo = last?.seq ?? 0
      return { upTo, total: await countApprovals(db, and(inWorkspace(id), lte(approvals.seq, upTo))) }
    },
  })
  return async (id) => {
    const { upTo, total } = await older.forceFetch(id)
    return total + (await countApprovals(db, and(inWorkspace(id), gt(approvals.seq, upTo))))
  }
}
