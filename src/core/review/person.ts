import type { DecisionRequest, SlackReviewer } from '../../protocol/schemas/approval.js'
import type { Approval } from '../approvals/approval.js'

/** A Slack user, as Slack has just described them. */
export interface Person {
  reviewer: SlackReviewer
  isAdmin: boolean
  /** Adds the user groups that this decision depends on. It throws a `Refusal` if Slack cannot name them. */
  reviewerOf: (approval: Approval, decision: DecisionRequest['decision']) => Promise<SlackReviewer>
  /** For an edit, which can meet any rule: also adds each of the policy's user groups that Slack says they are in. */
  editorOf: (approval: Approval) => Promise<SlackReviewer>
}
