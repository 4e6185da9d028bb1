// Work that falls due with time. Every replica sweeps; each skips the rows that another has locked.
import { setImmediate as yieldToOthers } from 'node:timers/promises'
import { type SQL, sql } from 'drizzle-orm'
import { approvals } from '../../platform/db/schema/approvals.js'
import { type Store, transaction } from '../../platform/db/store.js'
import { isOpen } from './approval.js'
import { escalate, expire } from './transitions.js'

const BATCH = 200

async function sweep(
  store: Store,
  due: SQL,
  apply: (tx: Store, ids: string[]) => Promise<unknown[]>,
): Promise<void> {
  const next = async (tx: Store): Promise<unknown[]> => {
    const rows = await tx.db
      .select({ id: approvals.id })
      .from(approvals)
      .where(due)
      .limit(BATCH)
      .for('update', { skipLocked: true })
    return apply(
      tx,
      rows.map(({ id }) => id),
    )
  }
  // Most sweeps find nothing, and then write nothing, so lists still work while the disk is full.
  if ((await store.db.select({ id: approvals.id }).from(approvals).where(due).limit(1)).length === 0) return
  while ((await transaction(store, next)).length === BATCH) await yieldToOthers()
}

export function expireDue(store: Store, workspaceId?: string): Promise<void> {
  const inWorkspace = workspaceId ? sql`and workspace_id = ${workspaceId}` : sql``
  return sweep(store, sql`${isOpen} and deadline <= now() ${inWorkspace}`, expire)
}

export function escalateDue(store: Store): Promise<void> {
  return sweep(store, sql`state = 'pending' and not escalated and escalates_at <= now()`, escalate)
}
