import { sql } from 'drizzle-orm'
import { index, pgTable, primaryKey, text, uniqueIndex } from 'drizzle-orm/pg-core'
import type { Verdict } from '../../protocol/call.js'
import type { EventType } from '../../protocol/event.js'

import { jsonText, sequence, time } from './columns.js'

export const events = pgTable(
  'events',
  {
    seq: sequence(),
    workspaceId: text('workspace_id').notNull(),
    at: time('at').notNull().default(sql`clock_timestamp()`),
    type: text('type').$type<EventType>().notNull(),
    call: text('call'),
    actor: text('actor').notNull(),
    agent: text('agent'),
    tool: text('tool'),
    verdict: text('verdict').$type<Verdict>(),
    detail: jsonText<Record<string, unknown>>('detail').notNull(),
    sealedCopy: text('sealed_copy'),
  },
  (table) => [
    primaryKey({ columns: [table.workspaceId, table.seq] }),
    index('events_of_call').on(table.call),
    uniqueIndex('events_one_outcome').on(table.call).where(sql`type = 'outcome'`),
    index('events_retained').on(table.workspaceId, table.at).where(sql`sealed_copy is not null`),
  ],
)
