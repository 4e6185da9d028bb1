// What Slack is owed for an approval, as outbox jobs, and which messages already show it.
import { and, eq, inArray, sql } from 'drizzle-orm'
import { approvals } from '../db/schema/approvals.js'
import { cards } from '../db/schema/outbox.js'
import { type Db, type Store, transaction } from '../db/store.js'
import { demote, enqueue, jobError, type NewJob } from '../jobs/outbox.js'
import type { ApprovalView } from '../protocol/approval.js'
import { type Approval, columns, lockApproval } from './approval.js'

export type Card = Omit<typeof cards.$inferSelect, 'createdAt'>

type Subject = Pick<Approval, 'id' | 'workspaceId' | 'ruling'>

/** Within a lane: waiting holds, then what follows up on them, then notifications. */
export const PRIORITY = { hold: 0, followUp: 1, notice: 2 }

const RECHECK_SECONDS = 30

/** Slack limits posts per channel and updates separately, so a backlog of posts never delays an update. */
export function laneOf(action: 'post' | 'update', workspaceId: string, channel: string | null): string {
  return `${action}:${workspaceId}:${channel ?? ''}`
}

/** The channel that a rule names for a hold's first card or for its escalation. Null: the workspace's. */
export function ruleChannelOf({ ruling: { review } }: Subject, escalation: boolean): string | null {
  return (escalation ? review.escalate?.channel : null) ?? review.channel
}

export function postJob(approval: Subject, escalation: boolean): NewJob {
  const { id, workspaceId } = approval
  const lane = laneOf('post', workspaceId, ruleChannelOf(approval, escalation))
  return { kind: escalation ? 'escalation' : 'card', subject: id, workspaceId, lane, priority: PRIORITY.hold }
}

export function newHoldJobs(approval: Subject): NewJob[] {
  const card = postJob(approval, false)
  const delaySeconds = approval.ruling.review.remindAfterSeconds
  return delaySeconds
    ? [card, { ...card, kind: 'reminder', priority: PRIORITY.followUp, delaySeconds }]
    : [card]
}

/** Names one of an approval's cards. */
export const partOf = ({ channel, ts }: Card): string => `${channel} ${ts}`

/** "Make this card match its approval." Each card has a job of its own, in its own channel's lane. */
function updateJob({ id, workspaceId }: Subject, card: Card): NewJob {
  const lane = laneOf('update', workspaceId, card.channel)
  return { kind: 'update', subject: id, part: partOf(card), workspaceId, lane, priority: PRIORITY.followUp }
}

/** Updates a card once more, later: Slack may yet carry out an update that was given up on. */
export function recheckCard(db: Db, approval: Subject, card: Card): Promise<void> {
  return enqueue(db, [{ ...updateJob(approval, card), kind: 'recheck', delaySeconds: RECHECK_SECONDS }])
}

/** In the transaction that changed these approvals: queues an update for each of their cards. */
export async function refreshCards(tx: Db, changed: Approval[]): Promise<void> {
  const posted = await cardsOf(
    tx,
    changed.map(({ id }) => id),
  )
  const ofEach = changed.map((approval) => ({
    approval,
    own: posted.filter((card) => card.approvalId === approval.id),
  }))
  await enqueue(
    tx,
    ofEach.flatMap(({ approval, own }) => own.map((card) => updateJob(approval, card))),
  )
  const decidedUnseen = ofEach.filter(({ approval, own }) => own.length === 0 && approval.state !== 'pending')
  await demote(
    tx,
    decidedUnseen.map(({ approval }) => approval.id),
    PRIORITY.followUp,
  )
}

const appearanceOf = ({ state, votes, escalated, claimedAt, outcome }: Approval): string =>
  JSON.stringify([state, votes, escalated, claimedAt, outcome])

/**
 * Records a card that was drawn from `drawn`. The row lock orders this with every transition: either
 * that one sees the card, or this sees its change.
 */
export function recordCard(store: Store, drawn: Approval, card: Card): Promise<void> {
  return transaction(store, async ({ db }) => {
    const now = await lockApproval(db, drawn.id)
    await db.insert(cards).values(card).onConflictDoNothing()
    if (now && appearanceOf(now) !== appearanceOf(drawn)) await enqueue(db, [updateJob(now, card)])
  })
}

/** Updates a card that was clicked, if it is stale or unknown: a post can succeed unanswered. */
export function repairCard(store: Store, approval: Approval, card: Card, isStale: boolean): Promise<void> {
  return transaction(store, async ({ db }) => {
    await lockApproval(db, approval.id)
    const added = await db.insert(cards).values(card).onConflictDoNothing().returning({ ts: cards.ts })
    if (added.length || isStale) await enqueue(db, [updateJob(approval, card)])
  })
}

/** Posts a new card for one that is gone, while there is something to decide. */
export async function replaceCard(store: Store, approval: Approval, card: Card): Promise<void> {
  if (approval.state !== 'pending') return
  await transaction(store, async ({ db }) => {
    await db
      .delete(cards)
      .where(and(eq(cards.approvalId, approval.id), eq(cards.channel, card.channel), eq(cards.ts, card.ts)))
    await enqueue(db, [postJob(approval, card.escalation)])
  })
}

/** Posts the pending cards of a team again, because all its messages are gone. */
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
      pending.map((approval) => postJob(approval, false)),
    )
  })
}

/** Oldest first. */
export function cardsOf(db: Db, approvalIds: string[]): Promise<Card[]> {
  return db.select().from(cards).where(inArray(cards.approvalId, approvalIds)).orderBy(cards.createdAt)
}

export const deliveryColumns = {
  posted: sql<boolean>`exists (select from cards where approval_id = approvals.id)`,
  deliveryError: jobError(sql`approvals.id`),
}

export function deliveryOf(posted: boolean, error: string | null): ApprovalView['delivery'] {
  return error ? { state: 'failing', error } : { state: posted ? 'posted' : 'queued' }
}
