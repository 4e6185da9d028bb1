import { and, asc, desc, eq, gt, gte, inArray, isNotNull, lt, lte, max, type SQL, sql } from 'drizzle-orm'
import type { PgColumn } from 'drizzle-orm/pg-core'
import { withinBytes } from '../../platform/db/page.js'
import { callIdKey, events, hasCallId } from '../../platform/db/schema/events.js'
import type { Db, Store } from '../../platform/db/store.js'
import { hasMember, memberText } from '../../platform/db/stored-member.js'
import {
  type EventPage,
  type EventsQuery,
  type EventType,
  type EventView,
  eventView,
} from '../../protocol/schemas/event.js'
import { type EventRecord, recordColumns, recordOf } from './record.js'

/** A page of events ends early once it holds this much text. */
const MAX_PAGE_BYTES = 2 * 1024 * 1024

const inLogOf = (workspaceId: string): SQL | undefined =>
  and(eq(events.workspaceId, workspaceId), isNotNull(events.position))

/** Only a call's evaluation has the agent's `call_id`, and leads from there to its other events. */
function ofCallId(db: Db, workspaceId: string, callId: string): SQL {
  const key = callIdKey(sql`${memberText('call_id', callId)}::text`)
  const isSought = and(
    hasCallId,
    eq(callIdKey(events.detail), key),
    hasMember(events.detail, 'call_id', callId),
  )
  const calls = db
    .select({ call: events.call })
    .from(events)
    .where(and(inLogOf(workspaceId), isSought))
  return sql`${events.call} = any(array${calls})`
}

/** Lists the events that have a position. `audit/log.ts` sees to it that all committed ones do. */
export async function listEvents(
  store: Store,
  workspaceId: string,
  query: EventsQuery,
  also?: SQL,
): Promise<EventPage> {
  const is = (column: PgColumn, value?: string): SQL | undefined => (value ? eq(column, value) : undefined)
  const isOldestFirst = query.order === 'oldest' || query.after !== undefined
  const [order, beyond] = isOldestFirst ? [asc, gt] : [desc, lt]
  const end = await lastPosition(store.db, workspaceId)
  const sized = await store.db
    .select({ seq: events.seq, bytes: sql<number>`octet_length(${events.detail})` })
    .from(events)
    .where(
      and(
        inLogOf(workspaceId),
        lte(events.position, end),
        also,
        is(events.call, query.call),
        query.call_id ? ofCallId(store.db, workspaceId, query.call_id) : undefined,
        is(events.type, query.type),
        is(events.verdict, query.verdict),
        is(events.agent, query.agent),
        is(events.tool, query.tool),
        query.since && gte(events.at, query.since),
        query.until && lt(events.at, query.until),
        query.after === undefined ? undefined : gt(events.position, query.after),
        query.cursor === undefined
          ? undefined
          : beyond(events.position, await positionOf(store.db, workspaceId, query.cursor)),
      ),
    )
    // One call's events are few. The sum keeps the planner from walking the whole log in order to find them.
    .orderBy(order(query.call || query.call_id ? sql`${events.position} + 0` : events.position))
    .limit(query.limit + 1)
  const seqs = withinBytes(sized.slice(0, query.limit), MAX_PAGE_BYTES).map(({ seq }) => seq)
  const rows = await store.db
    .select(recordColumns)
    .from(events)
    .where(and(eq(events.workspaceId, workspaceId), inArray(events.seq, seqs)))
    .orderBy(order(sql`${events.position} + 0`))
  const page = rows.map((row) => viewOf(recordOf(store.cipher, row)))
  const last = sized.length > page.length ? page.at(-1) : undefined
  return {
    events: page,
    next_cursor: last?.id ?? null,
    next_after: last && isOldestFirst ? last.position : Math.max(end, query.after ?? 0),
  }
}

export async function lastPosition(db: Db, workspaceId: string): Promise<number> {
  const [row] = await db
    .select({ position: max(events.position) })
    .from(events)
    .where(inLogOf(workspaceId))
  return row?.position ?? 0
}

/** A cursor is an event's id. */
async function positionOf(db: Db, workspaceId: string, cursor: number): Promise<number> {
  const [row] = await db
    .select({ position: events.position })
    .from(events)
    .where(and(inLogOf(workspaceId), lte(events.seq, cursor)))
    .orderBy(desc(events.seq))
    .limit(1)
  return row?.position ?? 0
}

/** An event that may be too new to have a position. */
export type RecentEvent<Type extends EventType> = Omit<EventView<Type>, 'position' | 'content_hash' | 'hash'>

/** These calls' events of one type, oldest first. */
export async function eventsOfCalls<Type extends EventType>(
  store: Store,
  workspaceId: string,
  type: Type,
  calls: string[],
): Promise<RecentEvent<Type>[]> {
  const rows = await store.db
    .select(recordColumns)
    .from(events)
    .where(and(eq(events.workspaceId, workspaceId), inArray(events.call, calls), eq(events.type, type)))
    .orderBy(sql`${events.seq} + 0`)
  return rows.map((row) => viewOf(recordOf(store.cipher, row)) as RecentEvent<Type> & EventView)
}

function viewOf(record: EventRecord): EventView {
  return eventView.parse({ ...record, hash: record.hash ?? '' })
}
