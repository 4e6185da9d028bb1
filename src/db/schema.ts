// After a change here, `npm run migration` writes the next file of drizzle/.
import { sql } from 'drizzle-orm'
import {
  bigint,
  boolean,
  customType,
  index,
  integer,
  pgTable,
  primaryKey,
  text,
  timestamp,
  uniqueIndex,
} from 'drizzle-orm/pg-core'
import type { Review } from '../policy/compile.js'
import type { Masks } from '../policy/mask.js'
import type { Path } from '../policy/path.js'
import type { ApprovalState, Reversibility, Risk, Vote } from '../protocol/approval.js'
import type { Outcome, Verdict } from '../protocol/call.js'
import type { EventType } from '../protocol/event.js'
import type { Role } from '../protocol/workspace.js'

/** JSON kept as text, because people's words may hold a NUL, which `text` and `jsonb` both refuse raw. */
const jsonText = <T>(name: string) =>
  customType<{ data: T; driverData: string }>({
    dataType: () => 'text',
    toDriver: (value) => JSON.stringify(value),
    fromDriver: (stored) => JSON.parse(stored),
  })(name)

const time = (name: string) => timestamp(name, { withTimezone: true, precision: 3 })
const createdAt = () => time('created_at').notNull().defaultNow()
const sequence = () => bigint('seq', { mode: 'number' }).generatedAlwaysAsIdentity()
const owner = () =>
  text('workspace_id')
    .notNull()
    .references(() => workspaces.id)

/** One row, sealed with the encryption key, by which a wrong key is noticed at start-up. */
export const keyCheck = pgTable('key_check', { sealed: text('sealed').notNull() })

export const workspaces = pgTable('workspaces', {
  id: text('id').primaryKey(),
  name: text('name').notNull().unique(),
  sealedSecret: text('sealed_secret'),
  slackChannel: text('slack_channel'),
  retentionDays: integer('retention_days'),
  policyVersion: integer('policy_version').notNull(),
  createdAt: createdAt(),
})

export const keys = pgTable('keys', {
  id: text('id').primaryKey(),
  workspaceId: owner(),
  name: text('name').notNull(),
  role: text('role').$type<Role>().notNull(),
  tokenHash: text('token_hash').notNull().unique(),
  slackUserId: text('slack_user_id'),
  createdAt: createdAt(),
  expiresAt: time('expires_at'),
  revokedAt: time('revoked_at'),
})

export const policies = pgTable(
  'policies',
  {
    workspaceId: owner(),
    version: integer('version').notNull(),
    json: text('json').notNull(),
    createdBy: text('created_by').notNull(),
    createdAt: createdAt(),
  },
  (table) => [primaryKey({ columns: [table.workspaceId, table.version] })],
)

export const slackInstallations = pgTable('slack_installations', {
  teamId: text('team_id').primaryKey(),
  workspaceId: owner().unique(),
  /** Null after an uninstall: the row stays, so that a reinstall finds the same workspace. */
  sealedToken: text('sealed_token'),
  botUserId: text('bot_user_id'),
  enterpriseId: text('enterprise_id'),
  installedAt: time('installed_at').notNull(),
})

/** The bound fields of a call, its arguments aside, under their wire names. */
export interface BoundFields {
  tool_name: string
  tool_version: string | null
  skill_name: string | null
  target: string | null
  run_id: string | null
  call_id: string | null
  on_behalf_of: string | null
}

export interface AgentNotes {
  agent_reason: string | null
  expected_result: string | null
  evidence: string[] | null
}

/** What the policy said when the call was held. Later versions do not rewrite it. */
export interface StoredRuling {
  because: string
  label: string
  reasonCode: string
  factors: string[]
  risk: Risk | null
  reversibility: Reversibility | null
  compensation: string | null
  target: Path | null
  masks: Masks
  review: Review
  /** The approval under which this same call already ran. */
  ranAs: string | null
}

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
    bound: jsonText<BoundFields>('bound').notNull(),
    agentNotes: jsonText<AgentNotes>('agent_notes').notNull(),
    ruling: jsonText<StoredRuling>('ruling').notNull(),
    terms: text('terms').notNull(),
    policyVersion: integer('policy_version').notNull(),
    state: text('state').$type<ApprovalState>().notNull().default('pending'),
    votes: jsonText<Vote[]>('votes').notNull().default(sql`'[]'`),
    createdAt: createdAt(),
    expiresAt: time('expires_at'),
    escalatesAt: time('escalates_at'),
    escalated: boolean('escalated').notNull().default(false),
    /** When it expires if still open: `expires_at` while pending, the end of `use_within` once approved. */
    deadline: time('deadline'),
    decidedAt: time('decided_at'),
    decidedBy: text('decided_by'),
    reason: jsonText<string>('reason'),
    claimedAt: time('claimed_at'),
    claimTokenHash: text('claim_token_hash'),
    outcome: jsonText<Outcome>('outcome'),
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
    // The next two also cover open approvals, in words of their own, so that a plan made on an empty
    // table cannot pick them for a look-up by hash.
    index('approvals_open')
      .on(table.workspaceId, table.agent, table.seq)
      .where(sql`claimed_at is null and state in ('pending', 'approved')`),
    index('approvals_due').on(table.deadline).where(sql`settled_at is null and deadline is not null`),
    index('approvals_escalating')
      .on(table.escalatesAt)
      .where(sql`state = 'pending' and escalates_at is not null and not escalated`),
    index('approvals_retained')
      .on(table.workspaceId, table.settledAt)
      .where(sql`settled_at is not null and sealed_arguments is not null`),
  ],
)

/** The Slack messages that show an approval. */
export const cards = pgTable(
  'cards',
  {
    approvalId: text('approval_id').notNull(),
    teamId: text('team_id').notNull(),
    channel: text('channel').notNull(),
    ts: text('ts').notNull(),
    escalation: boolean('escalation').notNull(),
    createdAt: createdAt(),
  },
  (table) => [primaryKey({ columns: [table.approvalId, table.channel, table.ts] })],
)

export const events = pgTable(
  'events',
  {
    seq: sequence(),
    workspaceId: text('workspace_id').notNull(),
    at: time('at').notNull().default(sql`clock_timestamp()`),
    type: text('type').$type<EventType>().notNull(),
    call: text('call'),
    actor: text('actor').notNull(),
    agent: text('agent'),
    tool: text('tool'),
    verdict: text('verdict').$type<Verdict>(),
    detail: jsonText<Record<string, unknown>>('detail').notNull(),
    sealedCopy: text('sealed_copy'),
  },
  (table) => [
    primaryKey({ columns: [table.workspaceId, table.seq] }),
    index('events_of_call').on(table.call),
    uniqueIndex('events_one_outcome').on(table.call).where(sql`type = 'outcome'`),
    index('events_retained').on(table.workspaceId, table.at).where(sql`sealed_copy is not null`),
  ],
)

/** Calls that ran under a rule's `limit`. */
export const limitUses = pgTable(
  'limit_uses',
  {
    counter: text('counter').notNull(),
    calls: integer('calls').notNull(),
    at: time('at').notNull(),
    expiresAt: time('expires_at').notNull(),
  },
  (table) => [
    index('limit_uses_window').on(table.counter, table.at),
    index('limit_uses_due').on(table.expiresAt),
  ],
)

/** `notify` calls that the channel has not been told of yet. */
export const notices = pgTable(
  'notices',
  {
    seq: sequence().primaryKey(),
    workspaceId: text('workspace_id').notNull(),
    /** Empty for the workspace's own channel. */
    channel: text('channel').notNull(),
    call: text('call').notNull(),
    createdAt: createdAt(),
  },
  (table) => [index('notices_waiting').on(table.workspaceId, table.channel, table.seq)],
)

/** A queue that runs one job at a time, and is paced and paused as a whole. */
export const lanes = pgTable('lanes', {
  name: text('name').primaryKey(),
  workspaceId: text('workspace_id').notNull(),
  freeAt: time('free_at').notNull().default(sql`'epoch'`),
  /** How far its jobs have run ahead of their steady pace. */
  pacedUntil: time('paced_until').notNull().default(sql`'epoch'`),
  failures: integer('failures').notNull().default(0),
  error: text('error'),
})

export const jobs = pgTable(
  'jobs',
  {
    kind: text('kind').notNull(),
    subject: text('subject').notNull(),
    /** Tells apart jobs of one kind for one subject. */
    part: text('part').notNull(),
    lane: text('lane').notNull(),
    priority: integer('priority').notNull(),
    dueAt: time('due_at').notNull(),
    /** Later than `due_at` while it waits for another try. */
    runAt: time('run_at').notNull(),
    /** Rises when the job is asked for again, so that a run which began earlier does not finish it. */
    version: integer('version').notNull().default(1),
    /** Names the run that holds the job, for as long as its lane is not free. */
    lease: text('lease'),
    failures: integer('failures').notNull().default(0),
    error: text('error'),
  },
  (table) => [
    primaryKey({ columns: [table.subject, table.kind, table.part] }),
    index('jobs_next').on(table.lane, table.priority, table.runAt),
  ],
)

export const sessions = pgTable('sessions', {
  tokenHash: text('token_hash').primaryKey(),
  /** The hash of the key or root token that signed in. The session ends with it. */
  keyHash: text('key_hash').notNull(),
  expiresAt: time('expires_at').notNull(),
})
