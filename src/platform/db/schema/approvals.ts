import { sql } from 'drizzle-orm'
import { boolean, index, integer, numeric, pgTable, text, uniqueIndex } from 'drizzle-orm/pg-core'
import { z } from 'zod'
import { review } from '../../../policy/compile.js'
import { masks } from '../../../policy/secrets/mask.js'
import {
  type ApprovalState,
  reversibility,
  risk,
  storedAmendment,
  vote,
} from '../../../protocol/schemas/approval.js'
import { agentNotes, boundFields, outcome } from '../../../protocol/schemas/call.js'
import { pathSteps } from '../../../protocol/schemas/fields.js'
import { createdAt, jsonText, sequence, time } from './columns.js'

/** What the policy said when the call was held. Later versions do not rewrite it. */
const storedRuling = z.object({
  because: z.string(),
  label: z.string(),
  reasonCode: z.string(),
  factors: z.array(z.string()),
  risk: risk.nullable(),
  reversibility: reversibility.nullable(),
  compensation: z.string().nullable(),
  target: pathSteps.nullable(),
  masks,
  review,
  /** The approval under which this same call already ran. */
  ranAs: z.string().nullable(),
  /** The call's own `target` with its masks, if it has any. They cannot be worked out once the arguments are erased. */
  maskedTarget: z.string().optional(),
})

export const NO_NOTES = sql`'{"agent_reason":null,"expected_result":null,"evidence":null}'`

/** Whether an approval still holds something that retention erases. */
export const hasContent = sql`(sealed_arguments is not null or agent_notes <> ${NO_NOTES} or outcome like '%","summary":"%')`

export const approvals = pgTable(
  'approvals',
  {
    id: text('id').primaryKey(),
    seq: sequence(),
    workspaceId: text('workspace_id').notNull(),
    agent: text('agent').notNull(),
    /** Equal for the same call. */
    callHash: text('call_hash').notNull(),
    /** Equal for the same call, `call_id` and `run_id` aside. */
    intentHash: text('intent_hash').notNull(),
    hasCallId: boolean('has_call_id').notNull(),
    argsHash: text('args_hash').notNull(),
    sealedArguments: text('sealed_arguments'),
    /** What reviewers are shown of the arguments. It is erased with them. */
    sealedView: text('sealed_view'),
    bound: jsonText('bound', boundFields).notNull(),
    agentNotes: jsonText('agent_notes', agentNotes).notNull(),
    ruling: jsonText('ruling', storedRuling).notNull(),
    terms: text('terms').notNull(),
    policyVersion: integer('policy_version').notNull(),
    state: text('state').$type<ApprovalState>().notNull().default('pending'),
    votes: jsonText('votes', z.array(vote)).notNull().default(sql`'[]'`),
    createdAt: createdAt(),
    expiresAt: time('expires_at'),
    escalatesAt: time('escalates_at'),
    escalated: boolean('escalated').notNull().default(false),
    /** When it expires if still open: `expires_at` while pending, the end of `use_within` once approved. */
    deadline: time('deadline'),
    decidedAt: time('decided_at'),
    decidedBy: text('decided_by'),
    reason: jsonText('reason', z.string()),
    claimedAt: time('claimed_at'),
    claimTokenHash: text('claim_token_hash'),
    outcome: jsonText('outcome', outcome),
    /** On an approval that a reviewer changed, and on the one that took its place. */
    amendment: jsonText('amendment', storedAmendment),
    amends: text('amends'),
    /** The standing approval that was granted with this one: which calls it covers, until when, and how many more. */
    standingScope: text('standing_scope'),
    standingUntil: time('standing_until'),
    standingLeft: integer('standing_left'),
    standingEndedBy: text('standing_ended_by'),
    /** The approval whose standing approval let this call run. No person saw it. */
    coveredBy: text('covered_by'),
    /** Null exactly while the approval is open. */
    settledAt: time('settled_at'),
  },
  (table) => [
    // A call has one open approval at most, and none again once it has run under its `call_id`.
    uniqueIndex('approvals_once')
      .on(table.callHash)
      .where(sql`settled_at is null or (has_call_id and claimed_at is not null)`),
    index('approvals_spent').on(table.callHash).where(sql`claimed_at is not null or state = 'rejected'`),
    index('approvals_rejected').on(table.intentHash, table.decidedAt).where(sql`state = 'rejected'`),
    index('approvals_listed').on(table.workspaceId, table.state, table.seq),
    index('approvals_all').on(table.workspaceId, table.seq),
    index('approvals_unreported')
      .on(table.workspaceId, table.seq)
      .where(sql`claimed_at is not null and outcome is null`),
    // The next two also cover open approvals, but by other conditions, so that a plan made on an empty
    // table cannot pick them for a look-up by hash.
    index('approvals_open')
      .on(table.workspaceId, table.agent, table.seq)
      .where(sql`claimed_at is null and state in ('pending', 'approved')`),
    index('approvals_due').on(table.deadline).where(sql`settled_at is null and deadline is not null`),
    index('approvals_standing')
      .on(table.workspaceId, table.standingUntil)
      .where(sql`standing_until is not null`),
    index('approvals_escalating')
      .on(table.escalatesAt)
      .where(sql`state = 'pending' and escalates_at is not null and not escalated`),
    index('approvals_erasable')
      .on(table.workspaceId, table.settledAt)
      .where(sql`settled_at is not null and ${hasContent}`),
  ],
)

/** Calls that ran under a rule's `limit`. */
export const limitUses = pgTable(
  'limit_uses',
  {
    /** A hash of the agent, the rule's matchers, and the limit's `sum` and `by` with its value. */
    counter: text('counter').notNull(),
    /** The same with the rule's label in place of its matchers. Null in the rows of release 0.1. */
    label: text('label'),
    calls: integer('calls').notNull(),
    /** What those calls spent together. Null in the rows of release 0.1, where each spent one. */
    amount: numeric('amount'),
    at: time('at').notNull(),
    expiresAt: time('expires_at').notNull(),
  },
  (table) => [
    index('limit_uses_window').on(table.counter, table.at),
    index('limit_uses_by_label').on(table.label, table.at),
    index('limit_uses_due').on(table.expiresAt),
  ],
)
