import { bigint, boolean, pgTable, primaryKey, text } from 'drizzle-orm/pg-core'
import { z } from 'zod'
import { verdict } from '../../../protocol/schemas/call.js'
import { eventType } from '../../../protocol/schemas/event.js'
import { createdAt, jsonText } from './columns.js'

const position = () => bigint('position', { mode: 'number' }).notNull()

/** No public key is stored, so a row that was planted without the encryption key vouches for nothing. */
export const signingKeys = pgTable('signing_keys', {
  id: text('id').primaryKey(),
  sealedKey: text('sealed_key').notNull(),
  createdAt: createdAt(),
})

export const checkpoints = pgTable(
  'checkpoints',
  { workspaceId: text('workspace_id').notNull(), position: position(), token: text('token').notNull() },
  (table) => [primaryKey({ columns: [table.workspaceId, table.position] })],
)

export const webhooks = pgTable('webhooks', {
  id: text('id').primaryKey(),
  workspaceId: text('workspace_id').notNull(),
  url: text('url').notNull(),
  sealedSecret: text('sealed_secret').notNull(),
  types: jsonText('types', z.array(eventType)),
  verdicts: jsonText('verdicts', z.array(verdict)),
  /** Every event up to here was delivered, or left out by the filters. */
  position: position(),
  lastError: text('last_error'),
  /** The receiver answered 410, and gets nothing more. */
  isGone: boolean('is_gone').notNull().default(false),
  createdAt: createdAt(),
})
