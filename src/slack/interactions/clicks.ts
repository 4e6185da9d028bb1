// The buttons of cards, lists and modals.
import type { App, BlockButtonAction, RespondFn, ViewSubmitAction } from '@slack/bolt'
import type { KnownBlock, ModalView } from '@slack/types'
import type { Approval } from '../../approvals/approval.js'
import { repairCard } from '../../approvals/delivery.js'
import { showCall } from '../../approvals/views.js'
import type { DecisionRequest } from '../../protocol/approval.js'
import type { Bot } from '../bot.js'
import type { Team } from '../teams/teams.js'
import { notice } from '../views/blocks.js'
import { unchangedReply } from '../views/replies.js'
import { reasonModal, reviewModal } from '../views/review-modal.js'
import { decide, findInTeam } from './decision.js'
import { publishHome } from './home.js'
import { acknowledgeAfter, answerSubmission, explain, openModal } from './interaction.js'
import { teamOf } from './origin.js'
import { pendingList } from './queue.js'

interface Click {
  team: Team
  body: BlockButtonAction
  approvalId: string
  /** The page of the review modal that the button leads to. */
  page: number
  /** Tells the person who clicked, and nobody else. */
  tell: (mrkdwn: string, blocks?: KnownBlock[]) => Promise<void>
}

type Handle = (bot: Bot, click: Click) => Promise<void>

const BUTTONS: Record<string, Handle> = {
  approve: (bot, click) => decideByClick(bot, click, 'approved'),
  reject: (bot, click) => decideByClick(bot, click, 'rejected'),
  reject_with_reason: fromCard(askForReason),
  review: fromCard(review),
  review_next: review,
  review_previous: review,
  // A list is not a card, and repairing it as one would replace the list.
  review_listed: reviewListed,
  list_pending: async (bot, { team, body, tell }) =>
    tell('Waiting for you', await pendingList(bot, team, body.user.id)),
}

export function listenToClicks(app: App, bot: Bot): void {
  for (const [actionId, handle] of Object.entries(BUTTONS)) {
    app.action<BlockButtonAction>(actionId, ({ ack, body, action, respond }) =>
      acknowledgeAfter(ack, handleClick(bot, body, action.value ?? '', respond, handle)),
    )
  }

  app.view<ViewSubmitAction>('reject_with_reason', ({ ack, body, view }) =>
    answerSubmission(bot, { ack, body }, async (team) => {
      const request = { decision: 'rejected', reason: view.state.values.reason?.reason?.value } as const
      const { reply } = await decide(bot, team, body.user.id, view.private_metadata, request)
      return { view: notice(reply), afterwards: () => publishHome(bot, team, body.user.id) }
    }),
  )
}

async function handleClick(
  bot: Bot,
  body: BlockButtonAction,
  value: string,
  respond: RespondFn | undefined,
  handle: Handle,
): Promise<void> {
  const [approvalId = '', page = '1'] = value.split(':')
  const team = teamOf(bot, body, approvalId)
  const tell: Click['tell'] = async (text, blocks) => {
    if (respond) await respond({ text, blocks, response_type: 'ephemeral', replace_original: false })
    else await present(bot, await team, body, Promise.resolve(notice(text)))
  }
  try {
    await handle(bot, { team: await team, body, approvalId, page: Number(page), tell })
  } catch (error) {
    await tell(explain(bot, error))
  }
}

async function decideByClick(bot: Bot, click: Click, decision: DecisionRequest['decision']): Promise<void> {
  const { team, body } = click
  const { status, approval, reply } = await decide(bot, team, body.user.id, click.approvalId, { decision })
  if (status !== 'refused') await repairClickedCard(bot, click, approval, status === 'unchanged')
  if (status !== 'recorded' || body.view) await click.tell(reply)
  // App Home may lie under the modal, and Slack sends no event when it shows again.
  if (body.view) await refreshHome(bot, click)
}

/** The click has had its answer by now, so a failure here is only logged. */
function refreshHome(bot: Bot, { team, body }: Click): Promise<void> {
  return publishHome(bot, team, body.user.id).catch((err) =>
    bot.log.warn({ err }, 'App Home was not refreshed'),
  )
}

async function repairClickedCard(
  { store }: Bot,
  { team, body }: Click,
  approval: Approval,
  isStale: boolean,
): Promise<void> {
  const [channel, ts] = [body.channel?.id, body.message?.ts]
  if (!channel || !ts) return
  const card = { approvalId: approval.id, teamId: team.teamId, channel, ts, escalation: false }
  await repairCard(store, approval, card, isStale)
}

/** A card that opens a modal for a settled approval may be a stale twin. The modal goes first, for its trigger. */
function fromCard(open: Handle): Handle {
  return async (bot, click) => {
    await open(bot, click)
    const approval = await bot.findApproval(click.approvalId)
    if (approval?.workspaceId === click.team.workspaceId && approval.state !== 'pending')
      await repairClickedCard(bot, click, approval, true)
  }
}

function askForReason(bot: Bot, { team, body, approvalId }: Click): Promise<void> {
  const content = findInTeam(bot, team, approvalId).then((approval) =>
    approval.state === 'pending' ? reasonModal(approval) : notice(unchangedReply(approval, body.user.id)),
  )
  return present(bot, team, body, content)
}

function review(bot: Bot, { team, body, approvalId, page }: Click): Promise<void> {
  const content = findInTeam(bot, team, approvalId).then(async (approval) =>
    reviewModal(approval, await showCall(bot.store, approval), page, bot.config.publicUrl),
  )
  return present(bot, team, body, content)
}

async function reviewListed(bot: Bot, click: Click): Promise<void> {
  await review(bot, click)
  const isInHome = click.body.view?.type === 'home'
  if (isInHome && (await bot.findApproval(click.approvalId))?.state !== 'pending')
    await refreshHome(bot, click)
}

/** Replaces the modal that was clicked in, or opens one. */
async function present(
  bot: Bot,
  team: Team,
  body: BlockButtonAction,
  content: Promise<ModalView>,
): Promise<void> {
  if (body.view?.type !== 'modal') return openModal(team, body.trigger_id, content, bot)
  await team.client.views.update({ view_id: body.view.id, view: await content })
}
