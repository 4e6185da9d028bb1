// "What waits for me", for App Home and `/holdpoint pending`.
import type { KnownBlock } from '@slack/types'
import type { Approval } from '../../approvals/approval.js'
import { cardsOf } from '../../approvals/delivery.js'
import { hasVoted, objection, signedReviewer } from '../../approvals/entitlement.js'
import { listApprovals } from '../../approvals/read.js'
import { shorten, visible } from '../../protocol/text.js'
import type { Bot } from '../bot.js'
import type { Person } from '../teams/people.js'
import type { Team } from '../teams/teams.js'
import { bold, button, code, context, paragraph, section, text } from '../views/blocks.js'
import { deadlineOf } from '../views/status.js'

/** Up to `max` approvals that this person could approve, oldest first, and one more if there is one. */
async function waitingFor({ store }: Bot, team: Team, person: Person, max: number): Promise<Approval[]> {
  const waiting: Approval[] = []
  let cursor: string | null = person.reviewer.barred ? null : '0'
  while (cursor !== null && waiting.length <= max) {
    const query = { state: 'pending', unreported: false, limit: 200, cursor: Number(cursor) } as const
    const page = await listApprovals(store, team.workspaceId, query)
    for (const approval of page.approvals) {
      // One unreadable user group hides its own approvals, not the whole list.
      const reviewer = signedReviewer(
        await person.reviewerOf(approval, 'approved').catch(() => person.reviewer),
      )
      if (!objection(approval, reviewer, 'approved') && !hasVoted(approval, reviewer)) waiting.push(approval)
    }
    cursor = page.nextCursor
  }
  return waiting.slice(0, max + 1)
}

export async function queueBlocks(bot: Bot, team: Team, person: Person, max: number): Promise<KnownBlock[]> {
  const waiting = await waitingFor(bot, team, person, max)
  if (waiting.length === 0) return [section('Nothing is waiting for you.')]
  const cards = await cardsOf(
    bot.store.db,
    waiting.map(({ id }) => id),
  )
  const rows = waiting.slice(0, max).flatMap((approval): KnownBlock[] => {
    const card = cards.find(({ approvalId }) => approvalId === approval.id)
    const link = card
      ? `<https://slack.com/archives/${card.channel}/p${card.ts.replace('.', '')}|Open the card>`
      : 'The card is not posted yet'
    const [agent, tool, label] = [approval.agent, approval.bound.tool_name, approval.ruling.label].map(
      (name) => shorten(visible(name), 60),
    ) as [string, string, string]
    return [
      paragraph(bold(agent), text(' wants to run '), code(tool), text(` (${label})`)),
      section(`${deadlineOf(approval)} · ${link}`, button('Review', 'review', approval.id)),
    ]
  })
  return waiting.length > max ? [...rows, context(`These are the oldest ${max}. More are waiting.`)] : rows
}
