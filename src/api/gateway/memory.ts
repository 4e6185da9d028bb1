// What the gateway remembers is in the database, because a client's next request may reach another replica.
import { and, eq, gt, lte, type SQL, sql } from 'drizzle-orm'
import { gatewayMemory } from '../../platform/db/schema/upstreams.js'
import { clock, type Db, type Store, seconds } from '../../platform/db/store.js'
import { sha256 } from '../../protocol/ids.js'
import type { Memory } from '../../protocol/mcp/services.js'

export function createMemory({ db, cipher }: Store, scope: string): Memory {
  const rowKey = (key: string): string => sha256(JSON.stringify([scope, key]))
  const isLive = (key: string): SQL | undefined =>
    and(eq(gatewayMemory.key, rowKey(key)), gt(gatewayMemory.expiresAt, clock))
  const open = ([row]: (typeof gatewayMemory.$inferSelect)[]): string | undefined =>
    row && cipher.open(row.sealedValue, row.key)
  return {
    async put(key, value, ttlMs) {
      const set = {
        sealedValue: cipher.seal(value, rowKey(key)),
        expiresAt: sql`${clock} + ${seconds(ttlMs / 1000)}`,
      }
      await db
        .insert(gatewayMemory)
        .values({ key: rowKey(key), ...set })
        .onConflictDoUpdate({ target: gatewayMemory.key, set })
    },
    get: async (key) => open(await db.select().from(gatewayMemory).where(isLive(key))),
    take: async (key) => open(await db.delete(gatewayMemory).where(isLive(key)).returning()),
  }
}

export async function forgetExpiredMemory(db: Db): Promise<void> {
  await db.delete(gatewayMemory).where(lte(gatewayMemory.expiresAt, clock))
}
