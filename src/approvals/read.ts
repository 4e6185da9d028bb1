import { and, count, eq, gt, isNotNull, isNull, type SQL, sql } from 'drizzle-orm'
import { batched } from '../db/batch.js'
import { approvals } from '../db/schema/approvals.js'
import { type Db, type Store, transaction } from '../db/store.js'
import type { ApprovalsQuery } from '../protocol/approval.js'
import { ID_PATTERN } from '../protocol/ids.js'
import { type Approval, columns } from './approval.js'
import { deliveryColumns } from './delivery.js'
import { expireDue } from './sweep.js'
import { expire } from './transitions.js'

/** A page of approvals ends early once it holds this much text. */
const MAX_PAGE_BYTES = 16 * 1024 * 1024

export type TrackedApproval = Approval & { posted: boolean; deliveryError: string | null }

/** Reads one approval of any workspace; the caller checks whose it is. */
export type FindApproval = (id: string) => Promise<TrackedApproval | undefined>

const tracked = { ...columns, ...deliveryColumns }

const isAmong = (ids: SQL): SQL =>
  sql`${approvals.id} = any(array(select json_array_elements_text(${ids}::text::json)))`

export function createFindApproval(store: Store): FindApproval {
  const query = store.db
    .select(tracked)
    .from(approvals)
    .where(isAmong(sql`${sql.placeholder('ids')}`))
    .prepare('find_approvals')
  const find = batched(async (ids: string[]) => {
    const rows = await query.execute({ ids: JSON.stringify(ids) })
    const found = new Map(rows.map((row) => [row.id, row]))
    return ids.map((id) => found.get(id))
  })
  return async (id) => {
    const approval = ID_PATTERN.test(id) ? await find(id) : undefined
    if (!approval?.lapsed) return approval
    // Written before it is told, so that nobody hears "expired" and later "approved".
    await transaction(store, (tx) => expire(tx, [id]))
    return find(id)
  }
}

/** Oldest first. The cursor is a position, so a queue that drains while it is paged skips nothing. */
export async function listApprovals(
  store: Store,
  workspaceId: string,
  { state, unreported, limit, cursor = 0 }: ApprovalsQuery,
): Promise<{ approvals: TrackedApproval[]; nextCursor: string | null }> {
  await expireDue(store, workspaceId)
  const inState = state === 'all' ? undefined : eq(approvals.state, state)
  const neverReported = and(isNotNull(approvals.claimedAt), isNull(approvals.outcome))
  const bytes = sql<number>`coalesce(octet_length(${approvals.sealedArguments}), 0) + octet_length(${approvals.agentNotes})`
  const sized = await store.db
    .select({ id: approvals.id, seq: approvals.seq, bytes })
    .from(approvals)
    .where(
      and(
        eq(approvals.workspaceId, workspaceId),
        gt(approvals.seq, cursor),
        unreported ? neverReported : inState,
      ),
    )
    .orderBy(approvals.seq)
    .limit(limit + 1)

  let total = 0
  const page = sized.slice(0, limit).filter(({ bytes }, index) => {
    total += bytes
    return index === 0 || total <= MAX_PAGE_BYTES
  })
  const ids = JSON.stringify(page.map(({ id }) => id))
  return {
    approvals: await store.db
      .select(tracked)
      .from(approvals)
      .where(isAmong(sql`${ids}`))
      .orderBy(approvals.seq),
    nextCursor: sized.length > page.length ? String(page.at(-1)?.seq) : null,
  }
}

/** Which of these approvals a poll should no longer wait for. */
export async function noLongerPending(db: Db, ids: string[]): Promise<string[]> {
  const rows = await db
    .select({ id: approvals.id })
    .from(approvals)
    .where(and(isAmong(sql`${JSON.stringify(ids)}`), sql`${approvals.state} <> 'pending'`))
  return rows.map(({ id }) => id)
}

/** How many approvals are pending in all workspaces, and for how long the oldest has been. */
export async function pendingBacklog(db: Db): Promise<{ count: number; oldestSeconds: number }> {
  const oldestSeconds = sql`coalesce(extract(epoch from now() - min(${approvals.createdAt})), 0)`.mapWith(
    Number,
  )
  const [backlog] = await db
    .select({ count: count(), oldestSeconds })
    .from(approvals)
    .where(and(isNull(approvals.settledAt), eq(approvals.state, 'pending')))
  return backlog ?? { count: 0, oldestSeconds: 0 }
}
