// `notify` calls wait here until a digest job tells their channel.
import { and, eq, inArray } from 'drizzle-orm'
import { laneOf, PRIORITY } from '../approvals/delivery.js'
import { notices } from '../db/schema/outbox.js'
import type { Db } from '../db/store.js'
import { enqueue, type NewJob } from '../jobs/outbox.js'

/** How long a digest waits for more calls to join it. */
const GATHER_SECONDS = 3
const MAX_DIGEST_CALLS = 2000

export type NewNotice = Pick<typeof notices.$inferInsert, 'workspaceId' | 'channel' | 'call'>

function digestJob({ workspaceId, channel }: Omit<NewNotice, 'call'>): NewJob {
  return {
    kind: 'digest',
    subject: `${workspaceId}:${channel}`,
    workspaceId,
    lane: laneOf('post', workspaceId, channel),
    priority: PRIORITY.notice,
    delaySeconds: GATHER_SECONDS,
  }
}

export async function addNotices(tx: Db, added: NewNotice[]): Promise<void> {
  if (added.length === 0) return
  await tx.insert(notices).values(added)
  await enqueue(tx, added.map(digestJob))
}

/** Hands the calls that wait for a digest job to `tell`, and drops them once it has succeeded. */
export async function drainNotices(
  db: Db,
  subject: string,
  tell: (channel: string | null, calls: string[]) => Promise<void>,
): Promise<void> {
  const [workspaceId = '', channel = ''] = subject.split(':')
  const waiting = await db
    .select()
    .from(notices)
    .where(and(eq(notices.workspaceId, workspaceId), eq(notices.channel, channel)))
    .orderBy(notices.seq)
    .limit(MAX_DIGEST_CALLS)
  if (waiting.length === 0) return
  await tell(
    channel || null,
    waiting.map(({ call }) => call),
  )
  await db.delete(notices).where(
    inArray(
      notices.seq,
      waiting.map(({ seq }) => seq),
    ),
  )
  if (waiting.length === MAX_DIGEST_CALLS) await enqueue(db, [digestJob({ workspaceId, channel })])
}
