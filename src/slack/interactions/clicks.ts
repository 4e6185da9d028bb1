// The buttons of a card and of its modals.
import type { App, BlockButtonAction, RespondFn, ViewSubmitAction } from '@slack/bolt'
import type { ModalView } from '@slack/types'
import type { Approval } from '../../approvals/approval.js'
import { repairCard } from '../../approvals/delivery.js'
import { showCall } from '../../approvals/views.js'
import type { DecisionRequest } from '../../protocol/approval.js'
import { Refusal } from '../../protocol/errors.js'
import type { Bot } from '../bot.js'
import { identify } from '../teams/people.js'
import type { Team } from '../teams/teams.js'
import { notice } from '../views/blocks.js'
import { reasonModal, reviewModal } from '../views/review-modal.js'
import { statusOf } from '../views/status.js'
import { forwardDecision } from './callback.js'
import { acknowledgeAfter, answerSubmission, explain, openModal, teamOf } from './interaction.js'

interface Click {
  team: Team
  body: BlockButtonAction
  value: string
  /** Tells the person who clicked, and nobody else. */
  tell: (mrkdwn: string) => Promise<void>
}

const tooLate = (approval: Approval): string =>
  `This call is already ${approval.state}. ${statusOf(approval)}`

export function listenToClicks(app: App, bot: Bot): void {
  const on = (actionId: string | RegExp, handle: (click: Click) => Promise<void>): void =>
    app.action<BlockButtonAction>(actionId, ({ ack, body, action, respond }) =>
      acknowledgeAfter(ack, handleClick(bot, body, action.value ?? '', respond, handle)),
    )

  on('approve', (click) => decideByClick(bot, click, 'approved'))
  on('reject', (click) => decideByClick(bot, click, 'rejected'))
  on('reject_with_reason', (click) =>
    showModal(bot, click, click.value, async (approval) =>
      approval.state === 'pending' ? reasonModal(approval) : notice(tooLate(approval)),
    ),
  )
  on(/^review(?:_next|_previous)?$/, (click) => {
    const [id = '', page = '1'] = click.value.split(':')
    return showModal(bot, click, id, async (approval) =>
      reviewModal(approval, await showCall(bot.store, approval), Number(page), bot.config.publicUrl),
    )
  })

  app.view<ViewSubmitAction>('reject_with_reason', ({ ack, body, view }) =>
    answerSubmission(bot, { ack, body }, async (team) => {
      const approval = await findInTeam(bot, team, view.private_metadata)
      const reason = view.state.values.reason?.reason?.value
      const { said } = await decide(bot, team, body.user.id, approval, { decision: 'rejected', reason })
      return { view: notice(said) }
    }),
  )
}

async function handleClick(
  bot: Bot,
  body: BlockButtonAction,
  value: string,
  respond: RespondFn | undefined,
  handle: (click: Click) => Promise<void>,
): Promise<void> {
  const team = teamOf(bot, body, value.split(':')[0])
  const tell = async (text: string): Promise<void> => {
    if (respond) return void (await respond({ text, response_type: 'ephemeral', replace_original: false }))
    await present(bot, await team, body, Promise.resolve(notice(text)))
  }
  try {
    await handle({ team: await team, body, value, tell })
  } catch (error) {
    await tell(explain(bot, error))
  }
}

/** A team reaches the approvals of its own workspace only. */
async function findInTeam(bot: Bot, team: Team, id: string): Promise<Approval> {
  const approval = await bot.findApproval(id)
  if (approval?.workspaceId === team.workspaceId) return approval
  throw new Refusal('not_found', 'your Slack workspace has no such approval')
}

async function decide(
  bot: Bot,
  team: Team,
  userId: string,
  approval: Approval,
  request: DecisionRequest,
): Promise<{ applied: boolean; now: Approval; said: string }> {
  if (approval.state !== 'pending') return { applied: false, now: approval, said: tooLate(approval) }
  const reviewer = await (await identify(team, userId)).reviewerOf(approval, request.decision)
  const applied = await forwardDecision(bot, team.workspaceId, approval.id, { ...request, reviewer })
  const now = await findInTeam(bot, team, approval.id)
  if (now.state !== 'pending') return { applied, now, said: applied ? statusOf(now) : tooLate(now) }
  return { applied, now, said: `Your approval ${applied ? 'is' : 'was already'} counted.\n${statusOf(now)}` }
}

async function decideByClick(bot: Bot, click: Click, decision: DecisionRequest['decision']): Promise<void> {
  const { team, body } = click
  const approval = await findInTeam(bot, team, click.value)
  const { applied, now, said } = await decide(bot, team, body.user.id, approval, { decision })
  await repairClickedCard(bot, click, now, !applied)
  if (!applied || body.view) await click.tell(said)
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

function showModal(
  bot: Bot,
  click: Click,
  id: string,
  render: (approval: Approval) => Promise<ModalView>,
): Promise<void> {
  const content = findInTeam(bot, click.team, id).then(async (approval) => {
    if (approval.state !== 'pending') await repairClickedCard(bot, click, approval, true)
    return render(approval)
  })
  return present(bot, click.team, click.body, content)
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
