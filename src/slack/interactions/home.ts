import type { App } from '@slack/bolt'
import type { KnownBlock } from '@slack/types'
import type { Bot } from '../bot.js'
import { diagnose } from '../doctor.js'
import { identify } from '../teams/people.js'
import type { Team } from '../teams/teams.js'
import { escapeMarkup, header, section } from '../views/blocks.js'
import { explain } from './interaction.js'
import { teamOfIds } from './origin.js'
import { queueBlocks } from './queue.js'

const MAX_LISTED = 30

export function listenToHome(app: App, bot: Bot): void {
  app.event('app_home_opened', async ({ event, context }) => {
    if (event.tab !== 'home') return
    await publishHome(bot, await teamOfIds(bot, context.teamId, context.enterpriseId), event.user)
  })
}

export async function publishHome(bot: Bot, team: Team, userId: string): Promise<void> {
  const blocks = await homeBlocks(bot, team, userId).catch((error) => [section(explain(bot, error))])
  await team.client.views.publish({ user_id: userId, view: { type: 'home', blocks } })
}

async function homeBlocks(bot: Bot, team: Team, userId: string): Promise<KnownBlock[]> {
  const person = await identify(bot, team, userId)
  const queue = [header('Waiting for you'), ...(await queueBlocks(bot, team, person, MAX_LISTED))]
  if (!person.isAdmin) return queue
  const checks = (await diagnose(bot, team.workspaceId)).map(({ ok, detail, fix }) =>
    section(escapeMarkup(ok ? `✅ ${detail}` : `❌ ${detail} ${fix}`)),
  )
  const hint = section('Change the secret or the channel with `/holdpoint settings`.')
  return [...queue, { type: 'divider' }, header('Set-up'), ...checks, hint]
}
