// Gives committed events their positions. Writers never wait for this.
import { sql } from 'drizzle-orm'
import { statement } from '../db/statement.js'
import type { Db } from '../db/store.js'

const BATCH = 2000

const findUnpositioned = statement<null, { found: boolean }>(
  'find_unpositioned',
  sql`select true as found from events where position is null order by seq limit 1`,
)

const lockPositions = statement<null>(
  'lock_positions',
  sql`select pg_advisory_xact_lock(hashtextextended('holdpoint positions', 0))`,
)

const assignNext = statement<null, { count: number }>(
  'assign_positions',
  sql`with next as materialized (
      select ctid as row, workspace_id, seq from events where position is null order by seq limit ${sql.raw(String(BATCH))}
    ), ends as materialized (
      select workspace_id, coalesce((
        select max(position) from events where workspace_id = log.workspace_id and position is not null), 0) as position
      from (select distinct workspace_id from next) as log
    ), numbered as (
      select row, ends.position + row_number() over (partition by workspace_id order by seq) as position
      from next join ends using (workspace_id)
    ), assigned as (
      update events set position = numbered.position from numbered where events.ctid = numbered.row returning 1
    )
    select count(*)::int as count from assigned`,
)

/** Resolves once every event that was committed before the call has a position. */
export async function assignPositions(db: Db): Promise<void> {
  while ((await findUnpositioned(db, null)).length) {
    // One replica numbers at a time, and commits before the next begins, so positions appear in order.
    const [, [assigned]] = await db.transaction((tx) =>
      Promise.all([lockPositions(tx, null), assignNext(tx, null)]),
    )
    if (assigned?.count !== BATCH) return
  }
}
