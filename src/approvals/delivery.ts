// What Slack is owed for an approval, as outbox jobs, and which messages already show it.
import { and, eq, inArray, sql } from 'drizzle-orm'
import { approvals, cards } from '../db/schema.js'
import { type Db, type Store, transaction } from '../db/store.js'
import { enqueue, jobError, type NewJob } from '../jobs/outbox.js'
import type { ApprovalView } from '../protocol/approval.js'
import { type Approval, columns } from './approval.js'

export type Card = Omit<typeof cards.$inferSelect, 'createdAt'>

type Subject = Pick<Approval, 'id' | 'workspaceId' | 'grounds'>

/** Within a lane: waiting holds, then what follows up on them, then notifications. */
export const PRIORITY = { hold: 0, followUp: 1, notice: 2 }

/** Slack limits posts per channel and updates separately, so a backlog of posts never delays an update. */
export function laneOf(action: 'post' | 'update', workspaceId: string, channel: string | null): string {
  return `${action}:${workspaceId}:${channel ?? ''}`
}

function jobOf({ id, workspaceId }: Subject, kind: string, lane: string, priority: number): NewJob {
  return { kind, subject: id, workspaceId, lane, priority }
}

export function firstCardJobs(approval: Subject): NewJob[] {
  const { channel, remindAfterSeconds } = approval.grounds.review
  const lane = laneOf('post', approval.workspaceId, channel)
  const card = jobOf(approval, 'card', lane, PRIORITY.hold)
  if (remindAfterSeconds === null) return [card]
  return [card, { ...jobOf(approval, 'reminder', lane, PRIORITY.followUp), delaySeconds: remindAfterSeconds }]
}

/** "Make the cards match this approval." If the first card is still queued, this joins that job. */
export function refreshJob(approval: Approval): NewJob {
  const lane = laneOf('update', approval.workspaceId, approval.grounds.review.channel)
  return jobOf(approval, 'card', lane, approval.state === 'pending' ? PRIORITY.hold : PRIORITY.followUp)
}

export function escalationChannel({ grounds: { review } }: Subject): string | null {
  return review.escalate?.channel ?? review.channel
}

export function escalationJob(approval: Subject): NewJob {
  return jobOf(
    approval,
    'escalation',
    laneOf('post', approval.workspaceId, escalationChannel(approval)),
    PRIORITY.hold,
  )
}

const outerId = sql`approvals.id`

export const deliveryColumns = {
  posted: sql<boolean>`exists (select from cards where approval_id = ${outerId})`,
  deliveryError: sql<
    string | null
  >`coalesce(${jobError('card', outerId)}, ${jobError('escalation', outerId)})`,
}

export function deliveryOf(posted: boolean, error: string | null): ApprovalView['delivery'] {
  return error ? { state: 'failing', error } : { state: posted ? 'posted' : 'queued' }
}

/** Oldest first. */
export function cardsOf(db: Db, approvalIds: string[]): Promise<Card[]> {
  return db.select().from(cards).where(inArray(cards.approvalId, approvalIds)).orderBy(cards.createdAt)
}

/** True if the message was not known before. */
export async function rememberCard(db: Db, card: Card): Promise<boolean> {
  return (await db.insert(cards).values(card).onConflictDoNothing().returning({ ts: cards.ts })).length === 1
}

export async function forgetCard(db: Db, { approvalId, channel, ts }: Card): Promise<void> {
  await db
    .delete(cards)
    .where(and(eq(cards.approvalId, approvalId), eq(cards.channel, channel), eq(cards.ts, ts)))
}

/** Records a message and has it brought up to date. It may be unknown: a post can succeed unanswered. */
export function repairCard(store: Store, approval: Approval, card: Card, isStale: boolean): Promise<void> {
  return transaction(store, async ({ db }) => {
    if ((await rememberCard(db, card)) || isStale) await enqueue(db, [refreshJob(approval)])
  })
}

/** Posts the pending cards of a team again, because its messages are gone. */
export function repostCards(store: Store, teamId: string): Promise<void> {
  return transaction(store, async ({ db }) => {
    const inTeam = db.select({ id: cards.approvalId }).from(cards).where(eq(cards.teamId, teamId))
    const pending = await db
      .select(columns)
      .from(approvals)
      .where(and(eq(approvals.state, 'pending'), inArray(approvals.id, inTeam)))
    await db.delete(cards).where(eq(cards.teamId, teamId))
    await enqueue(
      db,
      pending.flatMap((approval) => firstCardJobs(approval).slice(0, 1)),
    )
  })
}
