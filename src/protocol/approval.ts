import { z } from 'zod'
import { agentNotes, boundFields, outcome } from './call.js'
import { id, slackUserId, timestamp } from './fields.js'
import { MAX_WAIT_SECONDS } from './http.js'

export const approvalState = z.enum(['pending', 'approved', 'rejected', 'expired', 'cancelled'])
export type ApprovalState = z.infer<typeof approvalState>

export const risk = z.enum(['low', 'medium', 'high', 'critical'])
export type Risk = z.infer<typeof risk>

export const reversibility = z.enum(['reversible', 'compensable', 'irreversible'])
export type Reversibility = z.infer<typeof reversibility>

const text = z.string().nullable()

export const vote = z.object({ actor: z.string(), slack_user_id: text, reason: text, at: timestamp })
export type Vote = z.infer<typeof vote>

/** An approval as its agent sees it. */
export const approvalView = z.object({
  id,
  state: approvalState,
  agent: z.string(),
  ...boundFields.shape,
  args_hash: z.string(),
  ...agentNotes.shape,
  held_because: z.string(),
  policy_version: z.int(),
  risk: risk.nullable(),
  reversibility: reversibility.nullable(),
  compensation: text,
  approvers: z.array(z.string()),
  min_approvals: z.int(),
  created_at: timestamp,
  expires_at: timestamp.nullable(),
  use_by: timestamp.nullable(),
  decided_at: timestamp.nullable(),
  decided_by: text,
  reason: text,
  votes: z.array(vote),
  claimed_at: timestamp.nullable(),
  outcome: outcome.nullable(),
  delivery: z.object({ state: z.enum(['queued', 'posted', 'failing']), error: z.string().optional() }),
})
export type ApprovalView = z.infer<typeof approvalView>

/** An approval as a reviewer sees it. `arguments` is null once retention has erased them. */
export const reviewerView = approvalView.extend({
  arguments: text,
  masked: z.array(z.string()),
  warnings: z.array(z.string()),
})
export type ReviewerView = z.infer<typeof reviewerView>

export const pollQuery = z.object({
  wait: z.coerce
    .number()
    .min(0)
    .default(0)
    .transform((seconds) => Math.min(seconds, MAX_WAIT_SECONDS)),
})

export const MAX_REASON_LENGTH = 10_000

export const decisionRequest = z.strictObject({
  decision: z.enum(['approved', 'rejected']),
  reason: z.string().max(MAX_REASON_LENGTH).nullish(),
})
export type DecisionRequest = z.infer<typeof decisionRequest>

const reviewer = z.strictObject({
  slack_user_id: slackUserId,
  name: z.string().max(1000).nullish(),
  groups: z.array(z.string().max(100)).max(1000).nullish(),
  /** Why this account may decide nothing, whatever `approvers` says. */
  barred: z.enum(['guest', 'deactivated', 'outsider', 'bot']).nullish(),
})
export type SlackReviewer = z.infer<typeof reviewer>

export const callbackRequest = decisionRequest.extend({ reviewer: reviewer.nullish() })
export type CallbackRequest = z.infer<typeof callbackRequest>

export const decisionAnswer = approvalView.extend({ applied: z.boolean() })
