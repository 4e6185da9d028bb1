import { sql } from 'drizzle-orm'
import type { Cipher } from '../../platform/db/encryption/cipher.js'
import { input, statement } from '../../platform/db/statement.js'
import type { Store } from '../../platform/db/store.js'
import { enqueue } from '../../platform/jobs/outbox.js'
import type { CallView } from '../present/call-view.js'
import type { Approval } from './approval.js'
import { argumentsContext, viewContext } from './arguments.js'
import { newHoldJobs } from './delivery/delivery.js'

export type NewApproval = Pick<
  Approval,
  | 'id'
  | 'workspaceId'
  | 'agent'
  | 'callHash'
  | 'intentHash'
  | 'argsHash'
  | 'bound'
  | 'agentNotes'
  | 'ruling'
  | 'terms'
  | 'policyVersion'
> & { normalizedArguments: string; view: CallView | null; waitSeconds: number | null; amends?: string }

const insert = statement<ReturnType<typeof rowOf>[]>(
  'insert_approvals',
  sql`insert into approvals (
      id, workspace_id, agent, call_hash, intent_hash, has_call_id, args_hash, sealed_arguments, sealed_view, bound, agent_notes,
      ruling, terms, policy_version, amends, created_at, expires_at, deadline, escalates_at)
    select id, "workspaceId", agent, "callHash", "intentHash", "hasCallId", "argsHash", sealed, view, bound, "agentNotes",
      ruling, terms, "policyVersion", amends, held_at, held_at + "expiresIn", held_at + "expiresIn", held_at + "escalatesIn"
    from statement_timestamp() as held_at, json_to_recordset(${input}) as held(
      id text, "workspaceId" text, agent text, "callHash" text, "intentHash" text, "hasCallId" boolean,
      "argsHash" text, sealed text, view text, bound text, "agentNotes" text, ruling text, terms text, "policyVersion" int, amends text,
      "expiresIn" interval, "escalatesIn" interval)`,
)

const interval = (seconds: number | null | undefined): string | null =>
  seconds ? `${seconds} seconds` : null

const sooner = (a: number | null, b: number | null): number | null => (a && b ? Math.min(a, b) : (a ?? b))

function rowOf(cipher: Cipher, each: NewApproval) {
  return {
    id: each.id,
    workspaceId: each.workspaceId,
    agent: each.agent,
    callHash: each.callHash,
    intentHash: each.intentHash,
    hasCallId: each.bound.call_id !== null,
    argsHash: each.argsHash,
    sealed: cipher.seal(each.normalizedArguments, argumentsContext(each.id)),
    view: each.view && cipher.seal(JSON.stringify(each.view), viewContext(each.id)),
    bound: JSON.stringify(each.bound),
    agentNotes: JSON.stringify(each.agentNotes),
    ruling: JSON.stringify(each.ruling),
    terms: each.terms,
    policyVersion: each.policyVersion,
    amends: each.amends,
    expiresIn: interval(sooner(each.ruling.review.expiresInSeconds, each.waitSeconds)),
    escalatesIn: interval(each.ruling.review.escalate?.afterSeconds),
  }
}

/** Stores pending approvals. */
export async function insertApprovals({ db, cipher }: Store, added: NewApproval[]): Promise<void> {
  await insert(
    db,
    added.map((each) => rowOf(cipher, each)),
  )
}

/** In a transaction: stores pending approvals and queues their cards. */
export async function holdCalls(tx: Store, held: NewApproval[]): Promise<void> {
  if (held.length) await Promise.all([insertApprovals(tx, held), enqueue(tx.db, held.flatMap(newHoldJobs))])
}
