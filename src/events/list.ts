import { and, asc, desc, eq, gt, gte, inArray, lt, type SQL, sql } from 'drizzle-orm'
import type { PgColumn } from 'drizzle-orm/pg-core'
import type { Cipher } from '../db/cipher.js'
import { events } from '../db/schema/events.js'
import type { Store } from '../db/store.js'
import type { ArgumentsCopy } from '../policy/mask.js'
import type { EventsQuery, EventView } from '../protocol/event.js'
import { copyContext } from './append.js'

export interface EventPage {
  events: EventView[]
  next_cursor: string | null
}

export async function listEvents(store: Store, workspaceId: string, query: EventsQuery): Promise<EventPage> {
  const is = (column: PgColumn, value?: string): SQL | undefined => (value ? eq(column, value) : undefined)
  const [order, beyond] = query.order === 'oldest' ? [asc, gt] : [desc, lt]
  const rows = await store.db
    .select()
    .from(events)
    .where(
      and(
        eq(events.workspaceId, workspaceId),
        is(events.call, query.call),
        is(events.type, query.type),
        is(events.verdict, query.verdict),
        is(events.agent, query.agent),
        is(events.tool, query.tool),
        query.since && gte(events.at, query.since),
        query.cursor === undefined ? undefined : beyond(events.seq, query.cursor),
      ),
    )
    // One call's events are few. The sum keeps the planner from walking the whole log in order to find them.
    .orderBy(order(query.call ? sql`${events.seq} + 0` : events.seq))
    .limit(query.limit + 1)
  const page = rows.slice(0, query.limit).map((row) => viewOf(store.cipher, row))
  return { events: page, next_cursor: rows.length > page.length ? (page.at(-1)?.id ?? null) : null }
}

/** The evaluations of these calls, oldest first. */
export async function evaluationsOf(
  store: Store,
  workspaceId: string,
  calls: string[],
): Promise<EventView[]> {
  const rows = await store.db
    .select()
    .from(events)
    .where(
      and(eq(events.workspaceId, workspaceId), inArray(events.call, calls), eq(events.type, 'evaluated')),
    )
    .orderBy(sql`${events.seq} + 0`)
  return rows.map((row) => viewOf(store.cipher, row))
}

function viewOf(cipher: Cipher, row: typeof events.$inferSelect): EventView {
  const { type, call, actor, agent, tool, verdict, sealedCopy } = row
  const copy: ArgumentsCopy | null = sealedCopy
    ? JSON.parse(cipher.open(sealedCopy, copyContext(call)))
    : null
  return {
    ...{
      id: String(row.seq),
      type,
      at: row.at.toISOString(),
      call,
      actor,
      agent,
      tool,
      verdict,
      reason: null,
    },
    ...row.detail,
    arguments: copy?.text ?? null,
    hidden: copy?.hidden ?? [],
  }
}
