// A workspace's log as JSON Lines: every event in order, and each checkpoint after the last event that it covers.
import { setImmediate as yieldToOthers } from 'node:timers/promises'
import { and, asc, eq, gt, lte } from 'drizzle-orm'
import { checkpoints as stored } from '../../platform/db/schema/audit.js'
import { links } from '../../platform/db/schema/events.js'
import type { Store } from '../../platform/db/store.js'
import { visible } from '../../protocol/text.js'
import type { Checkpoints } from './checkpoints.js'
import { lastPosition } from './list.js'
import { readRecords } from './record.js'

/** Yields the lines a few at a time. It judges nothing, so that a verifier sees whatever is wrong. */
export async function* exportLog(
  store: Store,
  checkpoints: Checkpoints,
  workspaceId: string,
): AsyncGenerator<string[]> {
  // The head is read last, so it covers every event up to `last` that the server chained.
  const last = await lastPosition(store.db, workspaceId)
  const head = await checkpoints.head(store.db, workspaceId)
  const end = Math.max(last, head?.position ?? 0)
  for (let after = Number.MIN_SAFE_INTEGER; after < end; await yieldToOthers()) {
    const inRange = and(
      eq(links.workspaceId, workspaceId),
      gt(links.position, after),
      lte(links.position, end),
    )
    const { records } = await readRecords(store, inRange, asc(links.position))
    const upTo = records.at(-1)?.position ?? end
    const kept = await store.db
      .select({ position: stored.position, token: stored.token })
      .from(stored)
      .where(and(eq(stored.workspaceId, workspaceId), gt(stored.position, after), lte(stored.position, upTo)))
    // A later head can have replaced this one's row since the export began.
    const signed = kept.filter(({ position }) => position !== head?.position)
    if (head && head.position > after && head.position <= upTo) signed.push(head)
    yield [
      ...records.map((record) => ({ order: record.position, line: record })),
      ...signed.map(({ position, token }) => ({ order: position + 0.5, line: { checkpoint: token } })),
    ]
      .sort((a, b) => a.order - b.order)
      .map(({ line }) => visible(JSON.stringify(line)))
    after = upTo
  }
}
