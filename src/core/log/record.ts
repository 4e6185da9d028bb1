// An event exactly as it is stored, which is what its hash covers. No schema shapes it, so a later release
// reads the same record, and a damaged row becomes a record that fails its check instead of an error.
import { getTableColumns, type SQL, sql } from 'drizzle-orm'
import type { PgColumn } from 'drizzle-orm/pg-core'
import { z } from 'zod'
import type { Cipher } from '../../platform/db/encryption/cipher.js'
import { withinBytes } from '../../platform/db/page.js'
import { events } from '../../platform/db/schema/events.js'
import type { Store } from '../../platform/db/store.js'
import { parseStored } from '../../platform/db/stored.js'
import type { JsonObject } from '../../protocol/json.js'
import { copyContext } from './append.js'

/** Reading this much keeps the event loop for a few milliseconds. */
const MAX_RECORDS = 250
const MAX_BYTES = 512 * 1024

const DAMAGED = '[damaged]'
const COLUMNS = ['id', 'workspace', 'position', 'at', 'type', 'call', 'actor', 'agent', 'tool', 'verdict']

const anyObject = z.custom<JsonObject>((value) => typeof value === 'object' && value !== null)
const shownCopy = z.object({ text: z.string(), hidden: z.array(z.string()) })

export const recordColumns = { ...getTableColumns(events), detail: sql<string>`${events.detail}` }
type Row = Omit<typeof events.$inferSelect, 'detail'> & { detail: string }

export type EventRecord = JsonObject & { id: string; workspace: string; position: number }

function readOr<T>(read: () => T, damaged: T): T {
  try {
    return read()
  } catch {
    return damaged
  }
}

/** A detail that names a column is damaged, because it could stand in for a column that was changed. */
function detailOf({ detail }: Row): JsonObject {
  const parsed = readOr(() => parseStored(anyObject, detail), undefined)
  return parsed && !COLUMNS.some((name) => name in parsed) ? parsed : { reason: DAMAGED }
}

export function recordOf(cipher: Cipher, row: Row): EventRecord {
  const { type, call, actor, agent, tool, verdict, sealedCopy } = row
  const copy =
    sealedCopy === null
      ? null
      : readOr(() => parseStored(shownCopy, cipher.open(sealedCopy, copyContext(call))), {
          text: DAMAGED,
          hidden: [],
        })
  const [id, workspace, position, at] = [String(row.seq), row.workspaceId, row.position ?? 0, row.at.toJSON()]
  return {
    id,
    workspace,
    position,
    at,
    type,
    call,
    actor,
    agent,
    tool,
    verdict,
    reason: null,
    ...detailOf(row),
    arguments: copy?.text ?? null,
    hidden: copy?.hidden ?? [],
    content_hash: row.contentHash,
    hash: row.hash,
  }
}

/** The first few events that fit `where`. It returns some for as long as there are any. */
export async function readRecords(
  { db, cipher }: Store,
  where: SQL | undefined,
  order: PgColumn,
): Promise<EventRecord[]> {
  const sized = await db
    .select({ bytes: sql<number>`octet_length(${events.detail})` })
    .from(events)
    .where(where)
    .orderBy(order)
    .limit(MAX_RECORDS)
  if (sized.length === 0) return []
  const count = withinBytes(sized, MAX_BYTES).length
  const rows = await db.select(recordColumns).from(events).where(where).orderBy(order).limit(count)
  return rows.map((row) => recordOf(cipher, row))
}
