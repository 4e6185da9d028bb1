// The outbox's jobs. Each makes Slack match the database, so a job that runs twice does no harm.
import type { Approval } from '../approvals/approval.js'
import {
  type Card,
  cardsOf,
  escalationChannel,
  forgetCard,
  rememberCard,
  repairCard,
} from '../approvals/delivery.js'
import { showCall } from '../approvals/views.js'
import { evaluationsOf } from '../events/list.js'
import { drainNotices } from '../gate/notices.js'
import type { Job, Pace } from '../jobs/lease.js'
import type { Bot } from './bot.js'
import { cardsFor, type Message } from './card.js'
import { digestOf } from './digest.js'
import { messageIsGone, refusesPayload } from './errors.js'
import { deadlineOf, mentionApprovers } from './status.js'
import type { Team } from './teams.js'

// Slack allows one post a second in a channel and 50 updates a minute, with brief bursts.
const POST_PACE: Pace = { burst: 10, intervalSeconds: 1 }
const UPDATE_PACE: Pace = { burst: 20, intervalSeconds: 1.2 }
const NOTHING_SENT: Pace = { burst: 1, intervalSeconds: 0 }

const INERT = { parse: 'none', mrkdwn: false, unfurl_links: false, unfurl_media: false } as const

export async function runJob(bot: Bot, { kind, subject, workspaceId }: Job): Promise<Pace> {
  const team = await bot.teams.ofWorkspace(workspaceId)
  if (kind === 'digest') return postDigest(bot, team, subject)
  const approval = await bot.findApproval(subject)
  if (!approval) return NOTHING_SENT
  const cards = await cardsOf(bot.store.db, [approval.id])
  if (kind === 'card') return syncCards(bot, team, approval, cards)
  if (approval.state !== 'pending') return NOTHING_SENT
  if (kind === 'escalation') return postEscalation(bot, team, approval, cards)
  if (kind === 'reminder') return postReminder(team, approval, cards)
  throw new Error(`unknown kind of job: ${kind}`)
}

type Versions = [Message, Message]

async function render({ store, config }: Bot, approval: Approval): Promise<Versions> {
  return cardsFor(approval, await showCall(store, approval), config.publicUrl)
}

async function send<T>([fullest, smallest]: Versions, call: (message: Message) => Promise<T>): Promise<T> {
  try {
    return await call(fullest)
  } catch (error) {
    if (!refusesPayload(error)) throw error
    return call(smallest)
  }
}

async function post(
  bot: Bot,
  team: Team,
  approval: Approval,
  versions: Versions,
  escalation: boolean,
): Promise<Card> {
  const ruleChannel = escalation ? escalationChannel(approval) : approval.grounds.review.channel
  const channel = await bot.teams.channelOf(team.workspaceId, ruleChannel)
  const posted = await send(versions, (message) =>
    team.client.chat.postMessage({ channel, ...message, ...INERT }),
  )
  if (!posted.ts) throw new Error('Slack did not name the message that it posted')
  return {
    approvalId: approval.id,
    teamId: team.teamId,
    channel: posted.channel ?? channel,
    ts: posted.ts,
    escalation,
  }
}

async function syncCards(bot: Bot, team: Team, approval: Approval, cards: Card[]): Promise<Pace> {
  const versions = await render(bot, approval)
  const kept: Card[] = []
  for (const card of cards) {
    const { channel, ts } = card
    try {
      await send(versions, (message) => team.client.chat.update({ channel, ts, ...message, parse: 'none' }))
      kept.push(card)
    } catch (error) {
      if (!messageIsGone(error)) throw error
      // A deleted card is replaced only while there is something to decide.
      if (approval.state === 'pending') await forgetCard(bot.store.db, card)
      else kept.push(card)
    }
  }
  if (kept.some((card) => !card.escalation)) return UPDATE_PACE
  await rememberCard(bot.store.db, await post(bot, team, approval, versions, false))
  return POST_PACE
}

async function postEscalation(bot: Bot, team: Team, approval: Approval, cards: Card[]): Promise<Pace> {
  if (cards.some((card) => card.escalation)) return NOTHING_SENT
  const card = await post(bot, team, approval, await render(bot, approval), true)
  // The approval can have been decided while this was posted.
  await repairCard(bot.store, approval, card, true)
  return POST_PACE
}

async function postReminder({ client }: Team, approval: Approval, [card]: Card[]): Promise<Pace> {
  if (!card) throw new Error('the card is not posted yet')
  const text = `Reminder: this call is still waiting for ${mentionApprovers(approval)}. ${deadlineOf(approval)}.`
  await client.chat.postMessage({ channel: card.channel, thread_ts: card.ts, text, ...INERT, mrkdwn: true })
  return POST_PACE
}

async function postDigest({ store, teams }: Bot, team: Team, subject: string): Promise<Pace> {
  await drainNotices(store.db, subject, async (ruleChannel, calls) => {
    const channel = await teams.channelOf(team.workspaceId, ruleChannel)
    const digest = digestOf(await evaluationsOf(store, team.workspaceId, calls))
    const titleOnly = { ...digest, blocks: digest.blocks.slice(0, 1) }
    await send([digest, titleOnly], (message) =>
      team.client.chat.postMessage({ channel, ...message, ...INERT }),
    )
  })
  return POST_PACE
}
