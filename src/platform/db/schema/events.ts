import { type SQL, type SQLWrapper, sql } from 'drizzle-orm'
import { bigint, index, pgTable, primaryKey, text, uniqueIndex } from 'drizzle-orm/pg-core'
import { z } from 'zod'
import type { Verdict } from '../../../protocol/schemas/call.js'
import type { EventType } from '../../../protocol/schemas/event.js'
import { jsonText, sequence, time } from './columns.js'

// An event enters the indexes with this condition only when it gets its position, off the hot path.
const isPositioned = sql`position is not null`

/** Whether an event's detail has the agent's own `call_id`, and enough of that id to index. */
export const hasCallId = sql`strpos(detail, '"call_id":"') > 0`
export const callIdKey = (detail: SQLWrapper): SQL =>
  sql`left(split_part(split_part(${detail}, '"call_id":"', 2), '"', 1), 100)`

/** An outcome's summary is the last field of its detail. */
export const hasSummary = sql`type = 'outcome' and detail like '%"}'`

export const events = pgTable(
  'events',
  {
    /** Taken before the commit, so a reader can see a higher one before a lower one exists. */
    seq: sequence(),
    position: bigint('position', { mode: 'number' }),
    workspaceId: text('workspace_id').notNull(),
    at: time('at').notNull().default(sql`clock_timestamp()`),
    type: text('type').$type<EventType>().notNull(),
    call: text('call'),
    actor: text('actor').notNull(),
    agent: text('agent'),
    tool: text('tool'),
    verdict: text('verdict').$type<Verdict>(),
    detail: jsonText('detail', z.record(z.string(), z.unknown())).notNull(),
    sealedCopy: text('sealed_copy'),
    /** These are set with the position. `protocol/chain.ts` says what they cover. */
    contentHash: text('content_hash'),
    hash: text('hash'),
  },
  (table) => [
    primaryKey({ columns: [table.workspaceId, table.seq] }),
    index('events_of_call').on(table.call),
    uniqueIndex('events_one_outcome').on(table.call).where(sql`type = 'outcome'`),
    index('events_unpositioned').on(table.seq).where(sql`position is null`),
    uniqueIndex('events_in_order').on(table.workspaceId, table.position).where(isPositioned),
    ...[table.type, table.verdict, table.agent, table.tool, table.at].map((column) =>
      index(`events_by_${column.name}`).on(table.workspaceId, column, table.position).where(isPositioned),
    ),
    index('events_by_call_id')
      .on(table.workspaceId, callIdKey(sql`detail`))
      .where(sql`${hasCallId} and ${isPositioned}`),
    index('events_with_summary')
      .on(table.workspaceId, table.at)
      .where(sql`${hasSummary} and ${isPositioned}`),
    index('events_erasable')
      .on(table.workspaceId, table.at)
      .where(sql`sealed_copy is not null and ${isPositioned}`),
  ],
)
