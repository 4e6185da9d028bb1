// What every click, command and submission shares: finding its team, and Slack's three-second deadlines.
import { setTimeout as sleep } from 'node:timers/promises'
import type { AckFn, ViewResponseAction } from '@slack/bolt'
import type { ModalView } from '@slack/types'
import { Refusal } from '../../protocol/errors.js'
import type { Bot } from '../bot.js'
import type { Team } from '../teams/teams.js'
import { escapeMarkup, notice } from '../views/blocks.js'
import { mention } from '../views/status.js'

const ACK_BY_MS = 2500
const OPEN_BY_MS = 1000

const LATE = Symbol('late')

function within<T>(ms: number, work: Promise<T>): Promise<T | typeof LATE> {
  return Promise.race([work, sleep(ms, LATE, { ref: false })])
}

interface Payload {
  team?: { id: string; enterprise_id?: string } | null
  enterprise?: { id: string } | null
  user: { team_id?: string }
  view?: { app_installed_team_id?: string }
}

export async function teamOfIds(bot: Bot, teamId?: string, enterpriseId?: string): Promise<Team> {
  const team = await bot.teams.ofIds([teamId, enterpriseId])
  if (team) return team
  bot.log.warn({ team_id: teamId }, 'refused a Slack request from a team that is not connected')
  throw new Refusal('forbidden', 'your Slack workspace is not connected to this Holdpoint')
}

/** `approvalId` is the approval that the payload is about, if any. */
export async function teamOf(
  bot: Bot,
  { team, enterprise, user, view }: Payload,
  approvalId?: string,
): Promise<Team> {
  const teamId = view?.app_installed_team_id ?? team?.id
  if (!teamId && enterprise) {
    // Enterprise Grid can leave `team` null, and the user's home team may be a sibling of the card's.
    const approval = bot.config.oauth && approvalId ? await bot.findApproval(approvalId) : undefined
    const workspaceId = approval?.workspaceId ?? bot.config.defaultWorkspaceId
    const installed = await bot.teams.ofWorkspace(workspaceId).catch(() => undefined)
    if (installed?.enterpriseId === enterprise.id) return installed
  }
  return teamOfIds(bot, teamId ?? user.team_id, enterprise?.id ?? team?.enterprise_id)
}

/** Any error, as mrkdwn for the person who met it. */
export function explain({ log }: Bot, error: unknown): string {
  if (!(error instanceof Refusal)) {
    log.error({ err: error }, 'a Slack interaction failed')
    return 'Holdpoint could not finish that. Look at the card to see where things stand, and try again in a moment.'
  }
  const reason = escapeMarkup(error.message.slice(0, 500)).replace(/\b[UWS][A-Z0-9]{2,}\b/g, mention)
  return `Nothing was changed: ${reason}.`
}

/** Acknowledges once `work` is done, so that an acknowledged click is normally a stored one, but never late. */
export async function acknowledgeAfter(ack: () => Promise<void>, work: Promise<void>): Promise<void> {
  await within(ACK_BY_MS, Promise.allSettled([work]))
  await ack()
  await work
}

/** Opens a modal before its trigger expires: with a placeholder, if its content is slow. */
export async function openModal(
  { client }: Team,
  triggerId: string,
  content: Promise<ModalView>,
  bot: Bot,
): Promise<void> {
  const ready = await within(OPEN_BY_MS, content)
  const opened = await client.views.open({
    trigger_id: triggerId,
    view: ready === LATE ? notice('Loading…') : ready,
  })
  if (ready !== LATE) return
  const view = await content.catch((error) => notice(explain(bot, error)))
  await client.views.update({ view_id: opened.view?.id ?? '', view })
}

/** The modal to show next, or messages by block id for the inputs at fault. */
export type Submitted = { view: ModalView } | { errors: Record<string, string> }

/** Answers a modal's submission in the acknowledgement, or, if `work` is slow, in an update after it. */
export async function answerSubmission(
  bot: Bot,
  {
    ack,
    body,
  }: { ack: AckFn<ViewResponseAction>; body: Payload & { view: { id: string; private_metadata: string } } },
  work: (team: Team) => Promise<Submitted>,
): Promise<void> {
  const team = teamOf(bot, body, body.view.private_metadata)
  const result = team.then(work).catch((error): Submitted => ({ view: notice(explain(bot, error)) }))
  const ready = await within(ACK_BY_MS, result)
  if (ready !== LATE) {
    return ack(
      'view' in ready ? { response_action: 'update', ...ready } : { response_action: 'errors', ...ready },
    )
  }
  await ack({ response_action: 'update', view: notice('Working…') })
  const late = await result
  const view = 'view' in late ? late.view : notice(escapeMarkup(Object.values(late.errors).join(' ')))
  await (await team).client.views.update({ view_id: body.view.id, view })
}
