// Stopping and resuming agents, for the slash command, a card and App Home. Each resolves with the person's answer.
import type { KnownBlock } from '@slack/types'
import { createStop, liftStop, listStops } from '../../../core/gate/stops.js'
import { slackActor } from '../../../core/log/append.js'
import { STOP, stopsMeant } from '../../../core/present/stops.js'
import type { Person } from '../../../core/review/person.js'
import { coversNobody, mayResume, mayStop, mayStopAgentOf, ownAgents } from '../../../core/review/stopping.js'
import { type Author, listKeys } from '../../../core/workspaces/keys.js'
import { Refusal } from '../../../protocol/errors.js'
import { type KeyView, stopRequest } from '../../../protocol/schemas/workspace.js'
import { validate } from '../../../protocol/validate.js'
import type { Bot } from '../bot.js'
import { identify } from '../teams/people.js'
import type { Team } from '../teams/teams.js'
import { section } from '../views/blocks.js'
import type { Message } from '../views/card.js'
import { stopList } from '../views/stops.js'
import { findInTeam } from './decision.js'

const WHO_MAY_RESUME =
  'only Slack admins can resume an agent, unless it is your own and you stopped it yourself'

/** The person behind a command or a click, with the workspace's keys, which say who owns each agent. */
export interface Sender {
  person: Person
  keys: KeyView[]
  author: Author
}

export async function senderOf(bot: Bot, team: Team, userId: string): Promise<Sender> {
  const { workspaceId } = team
  const [person, keys] = await Promise.all([identify(bot, team, userId), listKeys(bot.store, workspaceId)])
  return { person, keys, author: { workspaceId, actor: slackActor(userId) } }
}

export async function stopsInForce(bot: Bot, { person, keys, author }: Sender): Promise<KnownBlock[]> {
  if (person.reviewer.barred) return []
  return stopList(await listStops(bot.store.db, author.workspaceId), (stop) => mayResume(person, keys, stop))
}

async function answer(bot: Bot, sender: Sender, text: string): Promise<Message> {
  return { text, blocks: [section(text), ...(await stopsInForce(bot, sender))] }
}

export async function stopNamed(bot: Bot, sender: Sender, named: string): Promise<Message> {
  const { person, keys, author } = sender
  const glob = validate(stopRequest, { agent_glob: named }).agent_glob ?? named
  if (!mayStop(person, keys, glob))
    throw new Refusal('forbidden', 'only Slack admins can stop an agent that is not their own')
  await createStop(bot, author, { agent_glob: glob })
  return answer(
    bot,
    sender,
    coversNobody(keys, glob) ? `⚠️ ${STOP.coversNobody}` : `Stopped. ${STOP.consequence}`,
  )
}

export async function stopOwn(bot: Bot, sender: Sender): Promise<Message> {
  const names = ownAgents(sender.person, sender.keys)
  if (names.length === 0)
    throw new Refusal('forbidden', 'you have no agent of your own, and only Slack admins can stop others')
  for (const agent_glob of names) await createStop(bot, sender.author, { agent_glob })
  return answer(bot, sender, `Your own agent is stopped, and no other. ${STOP.consequence}`)
}

export async function stopFromCard(bot: Bot, sender: Sender, team: Team, id: string): Promise<Message> {
  const approval = await findInTeam(bot, team, id)
  if (!(await mayStopAgentOf(sender.person, sender.keys, approval)))
    throw new Refusal('forbidden', "only this call's approvers and Slack admins can stop its agent")
  await createStop(bot, sender.author, { agent_glob: approval.agent })
  return answer(bot, sender, `Stopped. ${STOP.consequence}`)
}

/** `named` is a stop's id, or the name that was stopped. */
export async function resume(bot: Bot, sender: Sender, named: string | undefined): Promise<Message> {
  const { person, keys, author } = sender
  if (person.reviewer.barred) throw new Refusal('forbidden', WHO_MAY_RESUME)
  const inForce = await listStops(bot.store.db, author.workspaceId)
  if (inForce.length === 0) return answer(bot, sender, 'No stop is in force.')
  const liftable = inForce.filter((stop) => mayResume(person, keys, stop))
  if (liftable.length === 0) throw new Refusal('forbidden', WHO_MAY_RESUME)
  const meant = stopsMeant(liftable, named)
  if (meant.length === 0) return answer(bot, sender, 'Nothing was changed. Choose which stop to lift:')
  for (const { id } of meant) await liftStop(bot, author, id)
  return answer(bot, sender, meant.length < inForce.length ? 'Lifted. Still in force:' : 'Resumed.')
}
