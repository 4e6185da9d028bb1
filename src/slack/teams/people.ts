// Who a Slack user is. Asked afresh for every decision, so that a removed admin decides nothing.
import { type Approval, approversOf } from '../../approvals/approval.js'
import { objection, signedReviewer } from '../../approvals/entitlement.js'
import type { DecisionRequest, SlackReviewer } from '../../protocol/approval.js'
import { Refusal } from '../../protocol/errors.js'
import { codeOf } from '../api/errors.js'
import type { Team } from './teams.js'

export interface Person {
  reviewer: SlackReviewer
  isAdmin: boolean
  /** The reviewer, with the user groups that this decision depends on. */
  reviewerOf: (approval: Approval, decision: DecisionRequest['decision']) => Promise<SlackReviewer>
}

function cannotSay(what: string, code: string): Refusal {
  return new Refusal('unavailable', `Slack could not say ${what} (${code}); try again`)
}

export async function identify({ client, teamId }: Team, userId: string): Promise<Person> {
  const { user } = await client.users.info({ user: userId }).catch((error) => {
    throw cannotSay('who you are', codeOf(error))
  })
  if (!user) throw cannotSay('who you are', 'no user')
  const grid = user.enterprise_user
  const belongs = user.team_id === teamId || grid?.enterprise_id === teamId || grid?.teams?.includes(teamId)

  let barred: SlackReviewer['barred']
  if (user.deleted) barred = 'deactivated'
  else if (user.is_stranger || !belongs) barred = 'outsider'
  else if (user.is_restricted || user.is_ultra_restricted) barred = 'guest'
  else if (user.is_bot) barred = 'bot'

  const isAdmin = !barred && Boolean(user.is_admin || user.is_owner || user.is_primary_owner)
  const groups = barred ? [] : ['members', ...(isAdmin ? ['admins'] : [])]
  const reviewer = { slack_user_id: userId, name: user.name, groups, barred }

  const asked = new Map<string, Promise<boolean>>()
  function isIn(usergroup: string): Promise<boolean> {
    const answer =
      asked.get(usergroup) ??
      client.usergroups.users.list({ usergroup }).then(({ users }) => users?.includes(userId) ?? false)
    asked.set(usergroup, answer)
    return answer
  }

  async function reviewerOf(
    approval: Approval,
    decision: DecisionRequest['decision'],
  ): Promise<SlackReviewer> {
    if (barred || !objection(approval, signedReviewer(reviewer), decision)) return reviewer
    const named = approversOf(approval).filter((approver) => approver.startsWith('S'))
    const answers = await Promise.allSettled(named.map(isIn))
    const joined = named.filter((_, index) => answers[index]?.status === 'fulfilled' && answers[index].value)
    const failed = answers.find((answer) => answer.status === 'rejected')
    if (failed && joined.length === 0) throw cannotSay('which user groups you are in', codeOf(failed.reason))
    return { ...reviewer, groups: [...groups, ...joined] }
  }

  return { reviewer, isAdmin, reviewerOf }
}

export async function requireAdmin(team: Team, userId: string): Promise<void> {
  if (!(await identify(team, userId)).isAdmin)
    throw new Refusal('forbidden', 'only Slack admins and owners can do this')
}
