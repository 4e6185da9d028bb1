import type { App } from '@slack/bolt'
import type { KnownBlock } from '@slack/types'
import type { Bot } from '../bot.js'
import { diagnose } from '../doctor.js'
import { identify } from '../teams/people.js'
import type { Team } from '../teams/teams.js'
import { escapeMarkup, header, section } from '../views/blocks.js'
import { explain, teamOfIds } from './interaction.js'
import { queueBlocks } from './queue.js'

const MAX_LISTED = 30

export function listenToHome(app: App, bot: Bot): void {
  app.event('app_home_opened', async ({ event, context }) => {
    if (event.tab !== 'home') return
    const team = await teamOfIds(bot, context.teamId, context.enterpriseId)
    const blocks = await homeBlocks(bot, team, event.user).catch((error) => [section(explain(bot, error))])
    await team.client.views.publish({ user_id: event.user, view: { type: 'home', blocks } })
  })
}

async function homeBlocks(bot: Bot, team: Team, userId: string): Promise<KnownBlock[]> {
  const person = await identify(team, userId)
  const queue = [header('Waiting for you'), ...(await queueBlocks(bot, team, person, MAX_LISTED))]
  if (!person.isAdmin) return queue
  const checks = (await diagnose(bot, team.workspaceId)).map(({ ok, detail, fix }) =>
    escapeMarkup(ok ? `✅ ${detail}` : `❌ ${detail} ${fix}`),
  )
  const setUp = section(
    `${checks.join('\n').slice(0, 2800)}\nChange the secret or the channel with \`/holdpoint settings\`.`,
  )
  return [...queue, { type: 'divider' }, header('Set-up'), setUp]
}
