// Replies that wait for approvals. They are in the database, because the agent's retry may reach another replica.
import { setTimeout as sleep } from 'node:timers/promises'
import { and, arrayOverlaps, desc, eq, isNotNull, isNull, lt, or, sql } from 'drizzle-orm'
import type { FindApproval, TrackedApproval } from '../../../core/approvals/read.js'
import { approvalIdsOf, type ProposedCall } from '../../../core/gate/settle.js'
import { keptReplies } from '../../../platform/db/schema/relay.js'
import { clock, type Db, type Store, seconds } from '../../../platform/db/store.js'
import { newId } from '../../../protocol/ids.js'
import type { ModelReply } from '../reading/reply.js'

/** A lease is renewed while its holder lives, so this is how long a killed replica stalls the agent's retry. */
const LEASE_SECONDS = 3
const RENEW_MS = 1000
const LEASE_POLL_MS = 50
/** A call whose approval a new policy cancelled is judged afresh, if its agent comes back within this time. */
const POLICY_CHANGE_GRACE_MS = 10 * 60_000
const REMEMBERED_DAYS = 30

export interface KeptReply {
  reply: ModelReply
  headers: Record<string, string>
  calls: ProposedCall[]
}

interface Lease {
  approvalIds: string[]
  /** Null once the reply is erased. */
  kept: KeptReply | null
  wasSent: boolean
}

export const keptReplyContext = (id: string): string => `kept reply ${id}`

const isWaiting = isNotNull(keptReplies.sealedReply)
const isFree = or(isNull(keptReplies.leasedUntil), lt(keptReplies.leasedUntil, clock))

export async function keep({ db, cipher }: Store, requestHash: string, kept: KeptReply): Promise<string> {
  const id = newId()
  const sealedReply = cipher.seal(JSON.stringify(kept), keptReplyContext(id))
  await db
    .insert(keptReplies)
    .values({ id, requestHash, approvalIds: approvalIdsOf(kept.calls), sealedReply })
  return id
}

/** The newest reply to this request that has one of these approvals; without any, the newest that still waits. */
export async function findKept(
  db: Db,
  requestHash: string,
  approvalIds?: string[],
): Promise<string | undefined> {
  const fits = approvalIds ? arrayOverlaps(keptReplies.approvalIds, approvalIds) : isWaiting
  const [row] = await db
    .select({ id: keptReplies.id })
    .from(keptReplies)
    .where(and(eq(keptReplies.requestHash, requestHash), fits))
    .orderBy(desc(keptReplies.createdAt))
    .limit(1)
  return row?.id
}

/** Waits for its turn, so that racing requests do not log a call twice, or spend a limit twice. */
export async function withLease<Result>(
  { db, cipher }: Store,
  id: string,
  signal: AbortSignal,
  use: (lease: Lease) => Promise<Result>,
): Promise<Result> {
  const leasedUntil = sql`case when ${isWaiting} then ${clock} + ${seconds(LEASE_SECONDS)} end`
  const take = () =>
    db
      .update(keptReplies)
      .set({ leasedUntil })
      .where(and(eq(keptReplies.id, id), isFree))
      .returning()
  let [row] = await take()
  while (!row) [row] = await sleep(LEASE_POLL_MS, undefined, { signal }).then(take)

  const isLeased = and(eq(keptReplies.id, id), isNotNull(keptReplies.leasedUntil))
  const renewal = setInterval(
    () =>
      db
        .update(keptReplies)
        .set({ leasedUntil })
        .where(isLeased)
        .catch(() => {}),
    RENEW_MS,
  )
  try {
    const { approvalIds, sealedReply, sentAt } = row
    const kept = sealedReply && JSON.parse(cipher.open(sealedReply, keptReplyContext(id)))
    return await use({ approvalIds, kept, wasSent: sentAt !== null })
  } finally {
    clearInterval(renewal)
    // The approvals may be spent by now, so a failure here must not keep the reply back. The lease runs out by itself.
    await db
      .update(keptReplies)
      .set({ leasedUntil: null })
      .where(isLeased)
      .catch(() => {})
  }
}

/** Stores a leased reply again, because its calls have new approvals. */
export async function putBack(
  { db, cipher }: Store,
  id: string,
  kept: KeptReply,
  approvalIds: string[],
): Promise<void> {
  const sealedReply = cipher.seal(JSON.stringify(kept), keptReplyContext(id))
  await db
    .update(keptReplies)
    .set({ approvalIds, sealedReply })
    .where(and(eq(keptReplies.id, id), isWaiting))
}

/** Erases the reply. This is true for one caller only, whatever became of leases, and only that one may send it. */
export async function erase(db: Db, id: string, why: 'sent' | 'refused'): Promise<boolean> {
  const rows = await db
    .update(keptReplies)
    .set({ sealedReply: null, leasedUntil: null, sentAt: why === 'sent' ? clock : null })
    .where(and(eq(keptReplies.id, id), isWaiting))
    .returning({ id: keptReplies.id })
  return rows.length > 0
}

/** These approvals, each followed to its last amendment. */
export async function latestApprovals(find: FindApproval, ids: string[]): Promise<TrackedApproval[]> {
  async function latest(id: string): Promise<TrackedApproval | undefined> {
    const approval = await find(id)
    return approval?.amendment ? latest(approval.amendment.approval_id) : approval
  }
  return (await Promise.all(ids.map(latest))).filter((approval) => approval !== undefined)
}

function mayStillRun({ settledAt, state, reason }: TrackedApproval): boolean {
  if (!settledAt) return true
  return (
    state === 'cancelled' &&
    reason === 'policy_changed' &&
    Date.now() - settledAt.getTime() < POLICY_CHANGE_GRACE_MS
  )
}

/** Erases the replies whose approvals have all ended while their agents were away. */
export async function eraseEndedReplies(db: Db, find: FindApproval): Promise<void> {
  const { id, approvalIds, createdAt, sealedReply } = keptReplies
  const noneIsOpen = sql`not exists (select from approvals where approvals.id = any(${approvalIds}) and settled_at is null)`
  for (const row of await db
    .select({ id, approvalIds })
    .from(keptReplies)
    .where(and(isWaiting, noneIsOpen))) {
    if ((await latestApprovals(find, row.approvalIds)).some(mayStillRun)) continue
    await db
      .update(keptReplies)
      .set({ sealedReply: null })
      .where(and(eq(id, row.id), isFree, eq(approvalIds, row.approvalIds)))
  }
  const isOld = lt(createdAt, sql`now() - make_interval(days => ${REMEMBERED_DAYS})`)
  await db.delete(keptReplies).where(and(isNull(sealedReply), isOld))
}
