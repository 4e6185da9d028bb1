// Replies that wait for approvals. They are in the database, because the agent's retry may reach another replica.
import { setTimeout as sleep } from 'node:timers/promises'
import { and, arrayOverlaps, desc, eq, isNotNull, isNull, lt, or, sql } from 'drizzle-orm'
import type { FindApproval, TrackedApproval } from '../../../core/approvals/read.js'
import { keptReplies } from '../../../platform/db/schema/relay.js'
import { clock, type Db, type Store, seconds } from '../../../platform/db/store.js'
import { newId } from '../../../protocol/ids.js'
import type { ModelReply } from '../reading/reply.js'
import { approvalIdsOf, type ProposedCall } from './judge.js'

const LEASE_SECONDS = 30
const LEASE_POLL_MS = 50
/** A call whose approval a new policy cancelled is judged afresh, if its agent comes back within this time. */
const POLICY_CHANGE_GRACE_MS = 10 * 60_000
const REMEMBERED_DAYS = 30

export interface KeptReply {
  reply: ModelReply
  headers: Record<string, string>
  calls: ProposedCall[]
}

export type Lease = { approvalIds: string[] } & ({ kept: KeptReply } | { kept: null; wasSent: boolean })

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
export async function lease({ db, cipher }: Store, id: string, signal: AbortSignal): Promise<Lease> {
  for (; ; await sleep(LEASE_POLL_MS, undefined, { signal })) {
    const [row] = await db
      .update(keptReplies)
      .set({ leasedUntil: sql`case when ${isWaiting} then ${clock} + ${seconds(LEASE_SECONDS)} end` })
      .where(and(eq(keptReplies.id, id), isFree))
      .returning()
    if (!row) continue
    const { approvalIds, sealedReply, sentAt } = row
    if (sealedReply === null) return { approvalIds, kept: null, wasSent: sentAt !== null }
    return { approvalIds, kept: JSON.parse(cipher.open(sealedReply, keptReplyContext(id))) }
  }
}

/** Ends a lease, and stores the reply again if its calls have changed. */
export async function putBack(
  { db, cipher }: Store,
  id: string,
  changed?: { kept: KeptReply; approvalIds: string[] },
): Promise<void> {
  const changes = changed && {
    approvalIds: changed.approvalIds,
    sealedReply: cipher.seal(JSON.stringify(changed.kept), keptReplyContext(id)),
  }
  await db
    .update(keptReplies)
    .set({ leasedUntil: null, ...changes })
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
