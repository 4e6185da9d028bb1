// From a Slack user's choice to the signed callback, and the words that they get back.
import type { Approval } from '../../approvals/approval.js'
import { objection, signedReviewer } from '../../approvals/entitlement.js'
import type { DecisionRequest } from '../../protocol/approval.js'
import { Refusal } from '../../protocol/errors.js'
import type { Bot } from '../bot.js'
import { identify } from '../teams/people.js'
import type { Team } from '../teams/teams.js'
import { escapeMarkup } from '../views/blocks.js'
import { recordedReply, unchangedReply } from '../views/replies.js'
import { mentionApprovers } from '../views/status.js'
import { forwardDecision } from './callback.js'

interface Result {
  status: 'recorded' | 'unchanged' | 'refused'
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
  const reviewer = await (await identify(bot, team, userId)).reviewerOf(before, request.decision)
  const status = await forwardDecision(bot, team.workspaceId, id, { ...request, reviewer })
  const approval = await findInTeam(bot, team, id)
  switch (status) {
    case 'recorded':
      return { status, approval, reply: recordedReply(approval) }
    case 'unchanged':
      return { status, approval, reply: unchangedReply(approval, userId) }
    case 'refused': {
      // The callback's own message is written for programs, and lists the approvers as the policy spells them.
      const reason =
        objection(before, signedReviewer(reviewer), request.decision) ?? 'you may not decide this call'
      const reply = `Nothing was changed: ${escapeMarkup(reason)}.\n*Who may approve:* ${mentionApprovers(approval)}`
      return { status, approval, reply }
    }
  }
}
