// The checks behind `holdpoint doctor` and the admin's App Home.
import { outboxErrors } from '../jobs/outbox.js'
import type { Check } from '../protocol/workspace.js'
import { readSettings } from '../workspaces/settings.js'
import { codeOf, fixFor } from './api/errors.js'
import type { Bot } from './bot.js'
import { postSigned } from './interactions/callback.js'
import { BOT_SCOPES } from './manifest.js'
import type { Team } from './teams/teams.js'

const pass = (name: string, detail: string): Check => ({ name, ok: true, detail })
const fail = (name: string, detail: string, fix: string): Check => ({ name, ok: false, detail, fix })

function failBy(name: string, what: string, error: unknown): Check {
  const code = codeOf(error)
  return fail(
    name,
    `${what} (${code}).`,
    fixFor(code) ?? 'Check that this server can reach Slack, and try again.',
  )
}

export async function diagnose(bot: Bot, workspaceId: string): Promise<Check[]> {
  const checks = [
    checkSlack(bot, workspaceId),
    checkCallback(bot, workspaceId),
    checkDelivery(bot, workspaceId),
  ]
  return (await Promise.all(checks)).flat()
}

async function checkSlack(bot: Bot, workspaceId: string): Promise<Check[]> {
  try {
    const team = await bot.teams.ofWorkspace(workspaceId)
    const { team: name, response_metadata } = await team.client.auth.test()
    const token = pass('token', `The bot token works, for ${name ?? team.teamId}.`)
    return [token, checkScopes(response_metadata?.scopes), await checkChannel(bot, team)]
  } catch (error) {
    return [failBy('token', 'There is no working bot token', error)]
  }
}

function checkScopes(granted: string[] | undefined): Check {
  if (!granted) return pass('scopes', 'Slack did not list the scopes, so they were not checked.')
  const missing = BOT_SCOPES.filter((scope) => !granted.includes(scope))
  if (missing.length === 0) return pass('scopes', 'The app has every scope that it needs.')
  return fail(
    'scopes',
    `The app lacks ${missing.join(', ')}.`,
    'Add that under OAuth & Permissions, and reinstall the app.',
  )
}

/** A message that only the bot itself can see proves membership, without a scope to read channels. */
async function checkChannel({ teams }: Bot, { client, workspaceId, botUserId }: Team): Promise<Check> {
  try {
    const channel = await teams.channelOf(workspaceId, null)
    await client.chat.postEphemeral({
      channel,
      user: botUserId ?? '',
      text: 'Holdpoint checked this channel.',
    })
    return pass('channel', `The app is in the channel ${channel}.`)
  } catch (error) {
    return failBy('channel', 'The app cannot post in its channel', error)
  }
}

async function checkCallback(bot: Bot, workspaceId: string): Promise<Check[]> {
  if (!(await readSettings(bot.store, workspaceId)).approval_webhook_secret_set) {
    const fix = 'Run `holdpoint secret rotate`, or use /holdpoint settings.'
    return [fail('secret', 'No signing secret is set, so clicks decide nothing.', fix)]
  }
  const path = `/api/workspaces/${workspaceId}/callback-check`
  const answered = await postSigned(bot, workspaceId, path, workspaceId, '{}').then(
    ({ ok }) => ok,
    () => false,
  )
  const fix = `Let this process connect to its own listener, ${bot.config.selfUrl}.`
  return [
    pass('secret', 'The signing secret is set.'),
    answered
      ? pass('callback', 'A signed callback makes the round trip.')
      : fail('callback', 'A signed callback did not come back.', fix),
  ]
}

async function checkDelivery({ store }: Bot, workspaceId: string): Promise<Check[]> {
  const errors = await outboxErrors(store.db, workspaceId)
  if (errors.length === 0) return [pass('delivery', 'No card is held up by an error.')]
  return errors.map((error) => fail('delivery', 'Cards are waiting to go out.', error))
}
