// What earlier approvals say about a call.
import { sql } from 'drizzle-orm'
import { input, statement } from '../db/statement.js'
import { clock, type Db } from '../db/store.js'
import type { Ruling } from '../policy/ruling.js'
import type { Call } from './call.js'

/** Approval ids. */
export interface History {
  /** Still open, as far as its row says. */
  open: string | null
  /** The latest under which the same call ran. */
  claimed: string | null
  /** One whose rejection still stands in the call's way. */
  rejected: string | null
}

export interface Ruled {
  call: Call
  ruling: Ruling
}

const find = statement<object[], History>(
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
    from json_to_recordset(${input}) as call(place int, hash text, intent text, cooldown int)
    order by call.place`,
)

/** Adds its history to each call. */
export async function withHistory<T extends Ruled>(
  db: Db,
  calls: T[],
): Promise<(T & { history: History })[]> {
  const keys = calls.map(({ call, ruling }, place) => ({
    place,
    hash: call.callHash,
    intent: call.intentHash,
    cooldown: ruling.rule.review.rejectCooldownSeconds,
  }))
  const histories = await find(db, keys)
  return calls.map((call, place) => ({ ...call, history: histories[place] as History }))
}
