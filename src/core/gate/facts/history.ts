// Finds the earlier approvals of a call.
import { sql } from 'drizzle-orm'
import { input, statement } from '../../../platform/db/statement.js'
import { clock, type Db } from '../../../platform/db/store.js'
import type { RuledCall } from '../call.js'

/** The ids of the approvals in `Facts['history']`. */
export type HistoryIds = Record<'open' | 'claimed' | 'rejected', string | null>

const find = statement<{ index: number; hash: string; intent: string; cooldown: number }[], HistoryIds>(
  'call_history',
  sql`select
      (select id from approvals where call_hash = call.hash and settled_at is null) as open,
      (select id from approvals where call_hash = call.hash and claimed_at is not null
        order by claimed_at desc limit 1) as claimed,
      coalesce(
        (select id from approvals where call_hash = call.hash and state = 'rejected' and has_call_id limit 1),
        (select id from approvals where intent_hash = call.intent and state = 'rejected'
          and decided_at > ${clock} - make_interval(secs => call.cooldown) order by decided_at desc limit 1)
      ) as rejected
    from json_to_recordset(${input}) as call(index int, hash text, intent text, cooldown int)
    order by call.index`,
)

/** One history for each call, in order. */
export function readHistories(db: Db, calls: RuledCall[]): Promise<HistoryIds[]> {
  return find(
    db,
    calls.map(({ call, ruling }, index) => ({
      index,
      hash: call.callHash,
      intent: call.intentHash,
      cooldown: ruling.rule.review.rejectCooldownSeconds,
    })),
  )
}
