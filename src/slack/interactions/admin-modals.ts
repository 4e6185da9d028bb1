// What a Slack admin can set up without leaving Slack. Each modal checks again on submit.
import type { App, ViewOutput, ViewSubmitAction } from '@slack/bolt'
import type { KnownBlock, ModalView, PlainTextOption } from '@slack/types'
import { slackActor } from '../../events/append.js'
import { Refusal } from '../../protocol/errors.js'
import { newSecret } from '../../protocol/ids.js'
import { settingsRequest } from '../../protocol/workspace.js'
import { createKey } from '../../workspaces/keys.js'
import { readSettings, updateSettings } from '../../workspaces/settings.js'
import type { Bot } from '../bot.js'
import { requireAdmin } from '../teams/people.js'
import type { Team } from '../teams/teams.js'
import { modal, notice, plain, preformatted, section } from '../views/blocks.js'
import { answerSubmission, type Submitted } from './interaction.js'

const FIRST_KEY_MS = 60 * 60 * 1000

const option = (value: string, label: string): PlainTextOption => ({ value, text: plain(label) })

export function listenToAdminModals(app: App, bot: Bot): void {
  app.view<ViewSubmitAction>('settings', ({ ack, body, view }) =>
    answerSubmission(bot, { ack, body }, (team) => saveSettings(bot, team, body.user.id, view)),
  )
  app.view<ViewSubmitAction>('first_key', ({ ack, body }) =>
    answerSubmission(bot, { ack, body }, (team) => makeFirstKey(bot, team, body.user.id)),
  )
}

export async function settingsModal({ store, teams }: Bot, team: Team, userId: string): Promise<ModalView> {
  await requireAdmin(team, userId)
  const { approval_webhook_secret_set: isSet } = await readSettings(store, team.workspaceId)
  const channel = await teams.channelOf(team.workspaceId, null).catch(() => undefined)
  const keep = option('keep', 'Keep it, or set the one typed below')
  const blocks: KnownBlock[] = [
    {
      type: 'input',
      block_id: 'channel',
      optional: true,
      label: plain('Channel for approvals'),
      hint: plain('Invite @Holdpoint to it. A rule can name another.'),
      element: {
        type: 'conversations_select',
        action_id: 'channel',
        filter: { include: ['public', 'private'] },
        ...(channel && { initial_conversation: channel }),
      },
    },
    {
      type: 'input',
      block_id: 'change',
      optional: true,
      label: plain(isSet ? 'Signing secret: set' : 'Signing secret: not set, so clicks decide nothing'),
      element: {
        type: 'radio_buttons',
        action_id: 'change',
        initial_option: keep,
        options: [
          keep,
          option('rotate', 'Rotate it to a random one'),
          option('clear', 'Clear it: clicks decide nothing'),
        ],
      },
    },
    {
      type: 'input',
      block_id: 'secret',
      optional: true,
      label: plain('New signing secret'),
      hint: plain('16 to 255 characters. It is never shown again.'),
      element: { type: 'plain_text_input', action_id: 'secret', max_length: 255 },
    },
  ]
  return modal('Holdpoint settings', blocks, {
    callback_id: 'settings',
    submit: plain('Save'),
    private_metadata: channel,
  })
}

async function saveSettings(
  { store }: Bot,
  team: Team,
  userId: string,
  view: ViewOutput,
): Promise<Submitted> {
  await requireAdmin(team, userId)
  const { values } = view.state
  const typed = values.secret?.secret?.value?.trim() || undefined
  const change = values.change?.change?.selected_option?.value ?? 'keep'
  const chosen = values.channel?.channel?.selected_conversation
  if (typed && change !== 'keep') return { errors: { secret: `Type a secret or ${change} it, not both.` } }

  const request = settingsRequest.safeParse({
    approval_webhook_secret: { keep: typed, rotate: newSecret(), clear: null }[change],
    slack_channel: chosen && chosen !== view.private_metadata ? chosen : undefined,
  })
  if (!request.success) {
    const blockOf = (field: unknown): string => (field === 'slack_channel' ? 'channel' : 'secret')
    return {
      errors: Object.fromEntries(
        request.error.issues.map((issue) => [blockOf(issue.path[0]), `It ${issue.message}.`]),
      ),
    }
  }
  const saved = await updateSettings(
    store,
    { workspaceId: team.workspaceId, actor: slackActor(userId) },
    request.data,
  )
  const secret = saved.approval_webhook_secret_set ? 'is set' : 'is not set, so clicks decide nothing'
  return { view: notice(`Saved. The signing secret ${secret}.`) }
}

async function requireFirstKeyAllowed(team: Team, userId: string): Promise<void> {
  await requireAdmin(team, userId)
  if (!team.viaOAuth) throw new Refusal('forbidden', "this workspace's first key is the server's root token")
}

export async function keyModal(team: Team, userId: string): Promise<ModalView> {
  await requireFirstKeyAllowed(team, userId)
  const about =
    'This makes an admin key in your name that works for one hour. Use it to create the keys that you keep.'
  return modal('First API key', [section(about)], { callback_id: 'first_key', submit: plain('Make the key') })
}

/** The key passes through Slack, so it is short-lived, and shown in a modal rather than a message. */
async function makeFirstKey({ store }: Bot, team: Team, userId: string): Promise<Submitted> {
  await requireFirstKeyAllowed(team, userId)
  const { token } = await createKey(
    store,
    { workspaceId: team.workspaceId, actor: slackActor(userId) },
    {
      name: `first-key-${userId}`,
      role: 'admin',
      slack_user_id: userId,
      expires_at: new Date(Date.now() + FIRST_KEY_MS),
    },
  )
  const next =
    'Copy it now: it is not shown again. Set it as `HOLDPOINT_KEY`, then run `holdpoint keys create`.'
  return { view: modal('First API key', [...preformatted(token), section(next)]) }
}
