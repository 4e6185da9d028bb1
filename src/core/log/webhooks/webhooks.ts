// A workspace's webhooks. Each is a cursor into the log, so an outage of either side loses nothing.
import { randomBytes } from 'node:crypto'
import { and, eq, getTableColumns, sql } from 'drizzle-orm'
import { webhooks } from '../../../platform/db/schema/audit.js'
import { type Db, type Store, transaction } from '../../../platform/db/store.js'
import type { Outbound } from '../../../platform/outbound/outbound.js'
import { notFound, Refusal } from '../../../protocol/errors.js'
import { ID_PATTERN, newId } from '../../../protocol/ids.js'
import type { WebhookRequest, WebhookView } from '../../../protocol/schemas/webhook.js'
import type { Author } from '../../workspaces/keys.js'
import { appendEvents } from '../append.js'
import { lockChain } from '../chain.js'
import { lastPosition } from '../list.js'
import type { AuditLog } from '../log.js'
import { webhookContext } from './delivery.js'

const MAX_WEBHOOKS = 20

/** A path or a query can be the receiver's secret, so the log gets the host alone. */
const detailOf = ({ id, url }: { id: string; url: string }): { webhook_id: string; host: string } => ({
  webhook_id: id,
  host: new URL(url).host,
})

export async function createWebhook(
  { store, outbound, auditLog }: { store: Store; outbound: Outbound; auditLog: AuditLog },
  { workspaceId, actor }: Author,
  { url: typed, types, verdicts }: WebhookRequest,
): Promise<{ id: string; secret: string }> {
  outbound.checkUrl(typed, 'url')
  const [id, url, secret] = [newId(), new URL(typed).href, `whsec_${randomBytes(32).toString('base64')}`]
  // A new webhook starts at the end of the log, so every earlier event needs its position first.
  await auditLog.catchUp(workspaceId)
  await transaction(store, async (tx) => {
    await lockChain(tx.db, workspaceId)
    if ((await tx.db.$count(webhooks, eq(webhooks.workspaceId, workspaceId))) >= MAX_WEBHOOKS) {
      throw new Refusal('invalid_request', `a workspace can have ${MAX_WEBHOOKS} webhooks; delete one first`)
    }
    const sealedSecret = tx.cipher.seal(secret, webhookContext({ id, url }))
    const position = await lastPosition(tx.db, workspaceId)
    await tx.db.insert(webhooks).values({ id, workspaceId, url, sealedSecret, types, verdicts, position })
    await appendEvents(tx, [{ workspaceId, actor, type: 'webhook_created', detail: detailOf({ id, url }) }])
  })
  return { id, secret }
}

export async function listWebhooks(db: Db, workspaceId: string): Promise<WebhookView[]> {
  const lagSeconds = sql<number>`coalesce((select extract(epoch from now() - at)::int from links join events using (workspace_id, seq)
    where links.workspace_id = webhooks.workspace_id and links.position = webhooks.position + 1), 0)`
  const rows = await db
    .select({ ...getTableColumns(webhooks), lagSeconds })
    .from(webhooks)
    .where(eq(webhooks.workspaceId, workspaceId))
    .orderBy(webhooks.createdAt)
  const end = await lastPosition(db, workspaceId)
  return rows.map(({ id, url, types, verdicts, createdAt, position, lastError, lagSeconds }) => ({
    ...{ id, url, types, verdicts, position },
    created_at: createdAt.toISOString(),
    lag: Math.max(0, end - position),
    lag_seconds: lagSeconds,
    last_error: lastError,
  }))
}

export async function deleteWebhook(store: Store, { workspaceId, actor }: Author, id: string): Promise<void> {
  if (!ID_PATTERN.test(id)) throw notFound('webhook')
  await transaction(store, async (tx) => {
    const [row] = await tx.db
      .delete(webhooks)
      .where(and(eq(webhooks.id, id), eq(webhooks.workspaceId, workspaceId)))
      .returning()
    if (!row) throw notFound('webhook')
    await appendEvents(tx, [{ workspaceId, actor, type: 'webhook_deleted', detail: detailOf(row) }])
  })
}
