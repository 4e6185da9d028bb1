import { index, pgTable, primaryKey, text } from 'drizzle-orm/pg-core'
import { upstreamSettings } from '../../../protocol/schemas/upstream.js'
import { jsonText, time } from './columns.js'
import { workspaces } from './workspaces.js'

export const upstreams = pgTable(
  'upstreams',
  {
    workspaceId: text('workspace_id')
      .notNull()
      .references(() => workspaces.id),
    name: text('name').notNull(),
    settings: jsonText('settings', upstreamSettings).notNull(),
    sealedCredentials: text('sealed_credentials').notNull(),
    updatedAt: time('updated_at').notNull(),
  },
  (table) => [primaryKey({ columns: [table.workspaceId, table.name] })],
)

/** What the MCP gateway must remember from one request to another: continuations, tasks and waiting calls. */
export const gatewayMemory = pgTable(
  'gateway_memory',
  {
    /** A hash that covers the workspace, the agent and the upstream. It is also the context of the value. */
    key: text('key').primaryKey(),
    sealedValue: text('sealed_value').notNull(),
    expiresAt: time('expires_at').notNull(),
  },
  (table) => [index('gateway_memory_expiry').on(table.expiresAt)],
)
