import type { Destination } from '../../../core/approvals/delivery/delivery.js'
import { drainNotices } from '../../../core/gate/notices.js'
import { eventsOfCalls } from '../../../core/log/list.js'
import type { Pace } from '../../../platform/jobs/job.js'
import type { Bot } from '../bot.js'
import type { Team } from '../teams/teams.js'
import { digestOf } from '../views/digest.js'
import { INERT, POST_PACE, sendWhatFits } from './send.js'

export async function postDigest({ store, teams }: Bot, team: Team, destination: Destination): Promise<Pace> {
  await drainNotices(store.db, destination, async (calls) => {
    const channel = await teams.channelOf(team.workspaceId, destination.ruleChannel)
    const digest = digestOf(await eventsOfCalls(store, team.workspaceId, 'evaluated', calls))
    const titleOnly = { ...digest, blocks: digest.blocks.slice(0, 1) }
    await sendWhatFits([digest, titleOnly], (message) =>
      team.client.chat.postMessage({ channel, ...message, ...INERT }),
    )
  })
  return POST_PACE
}
