// Gives committed events their positions and hashes, and signs the result. Writers never wait for this.
import { setImmediate as yieldToOthers } from 'node:timers/promises'
import { and, isNull, lte, sql } from 'drizzle-orm'
import { events } from '../../platform/db/schema/events.js'
import { input, statement } from '../../platform/db/statement.js'
import { type Db, type Store, transaction } from '../../platform/db/store.js'
import { contentHashOf, FIRST_HASH, hashOf } from '../../protocol/chain.js'
import type { Checkpoints, SignedCheckpoint } from './checkpoints.js'
import { lastPosition } from './list.js'
import { type EventRecord, readRecords } from './record.js'
import { wakeWebhooks } from './webhooks/delivery.js'

interface Link {
  workspace: string
  id: string
  position: number
  content_hash: string | null
  hash: string
}

const findNewest = statement<null, { seq: number }>(
  'newest_unchained',
  sql`select seq::float8 as seq from events where position is null order by events.seq desc limit 1`,
)

const lock = statement<null>(
  'lock_chain',
  sql`select pg_advisory_xact_lock(hashtextextended('holdpoint chain', 0))`,
)

const saveLinks = statement<Link[]>(
  'save_links',
  sql`update events set position = link.position, content_hash = link.content_hash, hash = link.hash
    from json_to_recordset(${input}) as link(workspace text, id bigint, position bigint, content_hash text, hash text)
    where (events.workspace_id, events.seq) = (link.workspace, link.id)`,
)

/** One replica changes the chains at a time, and commits before the next begins, so positions appear in order. */
export async function lockChains(tx: Db): Promise<void> {
  await lock(tx, null)
}

/** Resolves once every event that was committed before the call is in its chain. */
export async function extendChains(store: Store, checkpoints: Checkpoints): Promise<void> {
  const [newest] = await findNewest(store.db, null)
  for (let isDone = !newest; newest && !isDone; await yieldToOthers()) {
    const heads = await transaction(store, async (tx) => {
      await lockChains(tx.db)
      const records = await readRecords(
        tx,
        and(isNull(events.position), lte(events.seq, newest.seq)),
        events.seq,
      )
      isDone = Number(records.at(-1)?.id ?? newest.seq) === newest.seq
      const signed: SignedCheckpoint[] = []
      for (const workspace of new Set(records.map((record) => record.workspace))) {
        const own = records.filter((record) => record.workspace === workspace)
        signed.push(await extend(tx.db, checkpoints, workspace, own))
      }
      await wakeWebhooks(
        tx.db,
        signed.map(({ workspace }) => workspace),
      )
      return signed
    })
    heads.forEach(checkpoints.remember)
  }
}

/**
 * The hashes go on from the signed head, never from a row of the log. So the server signs only what it has
 * itself added to its last checkpoint, and a row that was planted or removed stays a break in the chain.
 */
async function extend(
  tx: Db,
  checkpoints: Checkpoints,
  workspace: string,
  records: EventRecord[],
): Promise<SignedCheckpoint> {
  const [head, last] = await Promise.all([checkpoints.head(tx, workspace), lastPosition(tx, workspace)])
  let [position, hash] = [Math.max(head?.position ?? 0, last), head?.hash ?? FIRST_HASH]
  const links = records.map((record): Link => {
    const content_hash = contentHashOf(record)
    hash = hashOf(hash, Object.assign(record, { position: ++position, content_hash }))
    return { workspace, id: record.id, position, content_hash, hash }
  })
  await saveLinks(tx, links)
  return checkpoints.add(tx, { workspace, position, hash }, head)
}
