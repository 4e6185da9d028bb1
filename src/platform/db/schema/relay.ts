import { sql } from 'drizzle-orm'
import { index, pgTable, text } from 'drizzle-orm/pg-core'
import { createdAt, time } from './columns.js'

/** A model's reply whose calls are held. The row outlives the reply, to say what became of it. */
export const keptReplies = pgTable(
  'kept_replies',
  {
    id: text('id').primaryKey(),
    /** A hash of the workspace, the agent, the upstream, the run and the request. */
    requestHash: text('request_hash').notNull(),
    /** Every approval that one of its calls has had. */
    approvalIds: text('approval_ids').array().notNull(),
    /** Null once it is sent, or can no longer be. */
    sealedReply: text('sealed_reply'),
    /** Until then, one request is putting its calls to the gate, and others wait their turn. */
    leasedUntil: time('leased_until'),
    sentAt: time('sent_at'),
    createdAt: createdAt(),
  },
  (table) => [
    index('kept_replies_of_request').on(table.requestHash),
    index('kept_replies_waiting').on(table.id).where(sql`sealed_reply is not null`),
    index('kept_replies_ended').on(table.createdAt).where(sql`sealed_reply is null`),
  ],
)
