// From a Slack user's choice to the signed callback, and the words that they get back.
import type { Approval } from '../../../core/approvals/approval.js'
import { objection, signedReviewer } from '../../../core/review/entitlement.js'
import { Refusal } from '../../../protocol/errors.js'
import type { DecisionRequest, SlackReviewer } from '../../../protocol/schemas/approval.js'
import type { Bot } from '../bot.js'
import { identify } from '../teams/people.js'
import type { Team } from '../teams/teams.js'
import { escapeMarkup } from '../views/blocks.js'
import { recordedReply, unchangedReply } from '../views/replies.js'
import { mentionApprovers } from '../views/status.js'
import { type Forwarded, forward } from './callback.js'

export interface Result {
  status: Forwarded
  /** The approval as it stands afterwards. */
  approval: Approval
  reply: string
}

/** A team reaches the approvals of its own workspace only. */
export async function findInTeam(bot: Bot, team: Team, id: string): Promise<Approval> {
  const approval = await bot.findApproval(id)
  if (approval?.workspaceId === team.workspaceId) return approval
  throw new Refusal('not_found', 'your Slack workspace has no such approval')
}

export async function decide(
  bot: Bot,
  team: Team,
  userId: string,
  id: string,
  request: DecisionRequest,
): Promise<Result> {
  const before = await findInTeam(bot, team, id)
  if (before.state !== 'pending')
    return { status: 'unchanged', approval: before, reply: unchangedReply(before, userId) }
  const person = await identify(bot, team, userId)
  const known = await person.reviewerOf(before, request.decision)
  const reviewer = request.changes
    ? { ...known, groups: [...new Set([...(known.groups ?? []), ...(await person.policyGroups())])] }
    : known
  const status = await forward(bot, team.workspaceId, id, { ...request, reviewer })
  const approval = await findInTeam(bot, team, id)
  switch (status) {
    case 'recorded': {
      const changed = approval.amendment && (await findInTeam(bot, team, approval.amendment.approval_id))
      return { status, approval, reply: recordedReply(approval, changed) }
    }
    case 'unchanged':
      return { status, approval, reply: unchangedReply(approval, userId) }
    case 'refused':
      return { status, approval, reply: refusedReply(before, reviewer, request.decision) }
  }
}

export async function endStanding(bot: Bot, team: Team, userId: string, id: string): Promise<Result> {
  const before = await findInTeam(bot, team, id)
  const reviewer = await (await identify(bot, team, userId)).reviewerOf(before, 'rejected')
  const status = await forward(bot, team.workspaceId, id, { end_standing: true, reviewer })
  const replies = {
    recorded: 'The standing approval has ended. Calls like this one are held again.',
    unchanged: 'This standing approval was already over, so your click changed nothing.',
    refused: refusedReply(before, reviewer, 'rejected'),
  }
  return { status, approval: await findInTeam(bot, team, id), reply: replies[status] }
}

/** The callback's own message is written for programs, and lists the approvers as the policy spells them. */
function refusedReply(
  approval: Approval,
  reviewer: SlackReviewer,
  decision: DecisionRequest['decision'],
): string {
  const reason = objection(approval, signedReviewer(reviewer), decision) ?? 'you may not decide this call'
  return `Nothing was changed: ${escapeMarkup(reason)}.\n*Who may approve:* ${mentionApprovers(approval)}`
}
