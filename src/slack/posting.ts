// The outbox's jobs. Each makes Slack match the database, so a job that runs twice does no harm.
import type { Approval } from '../approvals/approval.js'
import {
  type Card,
  cardsOf,
  partOf,
  recheckCard,
  recordCard,
  replaceCard,
  ruleChannelOf,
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

export async function runJob(bot: Bot, { kind, subject, part, workspaceId, failures }: Job): Promise<Pace> {
  const team = await bot.teams.ofWorkspace(workspaceId)
  if (kind === 'digest') return postDigest(bot, team, subject)
  const [approval, cards] = await Promise.all([bot.findApproval(subject), cardsOf(bot.store.db, [subject])])
  if (!approval) return NOTHING_SENT
  const isPending = approval.state === 'pending'
  const first = cards.find((card) => !card.escalation)
  switch (kind) {
    case 'card':
      return first ? NOTHING_SENT : postCard(bot, team, approval, false)
    case 'escalation':
      return isPending && !cards.some((card) => card.escalation)
        ? postCard(bot, team, approval, true)
        : NOTHING_SENT
    case 'reminder':
      return isPending && first ? postReminder(bot, team, approval, first) : NOTHING_SENT
    case 'update':
    case 'recheck': {
      const card = cards.find((each) => partOf(each) === part)
      if (card && failures > 0) await recheckCard(bot.store.db, approval, card)
      return card ? updateCard(bot, team, approval, card) : NOTHING_SENT
    }
    default:
      throw new Error(`unknown kind of job: ${kind}`)
  }
}

type Versions = [fullest: Message, smallest: Message]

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

async function postCard(bot: Bot, team: Team, approval: Approval, escalation: boolean): Promise<Pace> {
  const wanted = await bot.teams.channelOf(team.workspaceId, ruleChannelOf(approval, escalation))
  const { channel = wanted, ts } = await send(await render(bot, approval), (message) =>
    team.client.chat.postMessage({ channel: wanted, ...message, ...INERT }),
  )
  if (!ts) throw new Error('Slack did not name the message that it posted')
  await recordCard(bot.store, approval, {
    approvalId: approval.id,
    teamId: team.teamId,
    channel,
    ts,
    escalation,
  })
  return POST_PACE
}

const replaceIfGone =
  ({ store }: Bot, approval: Approval, card: Card) =>
  (error: unknown): Promise<void> =>
    messageIsGone(error) ? replaceCard(store, approval, card) : Promise.reject(error)

async function updateCard(bot: Bot, { client }: Team, approval: Approval, card: Card): Promise<Pace> {
  const { channel, ts } = card
  const update = (message: Message): Promise<unknown> =>
    client.chat.update({ channel, ts, ...message, parse: 'none' })
  await send(await render(bot, approval), update).catch(replaceIfGone(bot, approval, card))
  return UPDATE_PACE
}

async function postReminder(bot: Bot, { client }: Team, approval: Approval, card: Card): Promise<Pace> {
  const text = `Reminder: this call is still waiting for ${mentionApprovers(approval)}. ${deadlineOf(approval)}.`
  await client.chat
    .postMessage({ channel: card.channel, thread_ts: card.ts, text, ...INERT, mrkdwn: true })
    .catch(replaceIfGone(bot, approval, card))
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
