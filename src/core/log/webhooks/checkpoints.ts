// Where a workspace has a webhook, its head checkpoint becomes an event now and then, so that the receiver holds the evidence.
import { and, desc, eq, sql } from 'drizzle-orm'
import { webhooks } from '../../../platform/db/schema/audit.js'
import { events } from '../../../platform/db/schema/events.js'
import { type Store, transaction } from '../../../platform/db/store.js'
import { appendEvents, SYSTEM } from '../append.js'
import { lockChain } from '../chain.js'
import type { Checkpoints } from '../checkpoints.js'

const isRecent = sql<boolean>`${events.at} > now() - interval '1 minute'`

export async function announceCheckpoints(store: Store, checkpoints: Checkpoints): Promise<void> {
  for (const { workspaceId } of await store.db
    .selectDistinct({ workspaceId: webhooks.workspaceId })
    .from(webhooks)) {
    await transaction(store, async (tx) => {
      await lockChain(tx.db, workspaceId)
      const isAnnouncement = and(eq(events.workspaceId, workspaceId), eq(events.type, 'checkpoint'))
      const [last] = await tx.db
        .select({ isRecent, announced: events.detail })
        .from(events)
        .where(isAnnouncement)
        .orderBy(desc(events.seq))
        .limit(1)
      const head = await checkpoints.head(tx.db, workspaceId)
      // An announcement is itself an event, and must not cause the next announcement.
      const isNews = head && head.position > Number(last?.announced.up_to ?? -1) + 1
      if (!isNews || last?.isRecent) return
      const detail = { checkpoint: head.token, up_to: head.position }
      await appendEvents(tx, [{ workspaceId, actor: SYSTEM, type: 'checkpoint', detail }])
    })
  }
}
