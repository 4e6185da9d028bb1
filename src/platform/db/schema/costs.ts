import { sql } from 'drizzle-orm'
import { index, numeric, pgTable, text, uniqueIndex } from 'drizzle-orm/pg-core'
import { z } from 'zod'
import { jsonText, time } from './columns.js'

/** One reply of a model, or one report of an agent's own. */
export const costs = pgTable(
  'costs',
  {
    workspaceId: text('workspace_id').notNull(),
    agent: text('agent').notNull(),
    runId: jsonText('run_id', z.string()),
    /** A hash of the workspace, the agent and the run's id. */
    runHash: text('run_hash').notNull(),
    /** The same for the report's own id, if it has one. */
    reportHash: text('report_hash'),
    model: jsonText('model', z.string()),
    /** Null for a reply whose model has no price. */
    cents: numeric('cents'),
    at: time('at').notNull().default(sql`clock_timestamp()`),
  },
  (table) => [
    index('costs_of_run').on(table.runHash, table.at),
    index('costs_listed').on(table.workspaceId, table.at),
    uniqueIndex('costs_once').on(table.reportHash).where(sql`report_hash is not null`),
  ],
)
