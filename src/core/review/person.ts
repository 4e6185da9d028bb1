import type { DecisionRequest, SlackReviewer } from '../../protocol/schemas/approval.js'
import type { Approval } from '../approvals/approval.js'

/** A Slack user, as Slack has just described them. */
export interface Person {
  reviewer: SlackReviewer
  isAdmin: boolean
  /** Adds the user groups that this decision depends on. It throws a `Refusal` if Slack cannot name them. */
  reviewerOf: (approval: Approval, decision: DecisionRequest['decision']) => Promise<SlackReviewer>
}
