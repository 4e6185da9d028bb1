// A new policy, and what it does to the approvals that are open.
import { and, eq, gt } from 'drizzle-orm'
import { type Approval, columns, isLive, readArguments } from '../approvals/approval.js'
import { cancel } from '../approvals/transitions.js'
import { approvals } from '../db/schema/approvals.js'
import { type Store, transaction } from '../db/store.js'
import type { Policy } from '../policy/compile.js'
import type { LoadedPolicy } from '../policy/load.js'
import { ruleOn, termsStand } from '../policy/ruling.js'
import type { Keyring } from '../workspaces/keyring.js'
import type { Author } from '../workspaces/keys.js'
import { type StoredPolicy, savePolicy } from '../workspaces/policies.js'
import { betweenTurns } from './turn.js'

const BATCH = 50

/** Puts a policy in force, and cancels the approvals whose terms it ends, so nobody reviews a dead card. */
export async function applyPolicy(
  { store, keyring }: { store: Store; keyring: Keyring },
  author: Author,
  { policy, json }: LoadedPolicy,
): Promise<StoredPolicy & { changed: boolean; cancelled: number }> {
  // Once this commits, every hold under an older version exists, and no claim goes by one. The
  // cancelling can therefore take its time without holding up the agents.
  const saved = await betweenTurns(store, author.workspaceId, (tx) => savePolicy(tx, author, json))
  keyring.forget()
  let cancelled = 0
  for await (const ids of voidedBy(store, author.workspaceId, policy, saved.version)) {
    cancelled += (await transaction(store, (tx) => cancel(tx, ids, 'policy_changed', author.actor))).length
  }
  return { ...saved, cancelled }
}

/** How many open approvals `applyPolicy` would cancel now. */
export async function countVoided(store: Store, workspaceId: string, policy: Policy): Promise<number> {
  let count = 0
  for await (const ids of voidedBy(store, workspaceId, policy)) count += ids.length
  return count
}

async function* voidedBy(
  store: Store,
  workspaceId: string,
  policy: Policy,
  version = Number.POSITIVE_INFINITY,
): AsyncGenerator<string[]> {
  for (const state of ['pending', 'approved'] as const) {
    let open: Approval[] = []
    do {
      const later = gt(approvals.seq, open.at(-1)?.seq ?? 0)
      open = await store.db
        .select(columns)
        .from(approvals)
        .where(and(eq(approvals.workspaceId, workspaceId), eq(approvals.state, state), isLive, later))
        .orderBy(approvals.seq)
        .limit(BATCH)
      const argumentsOf = await readArguments(
        store,
        open.map(({ id }) => id),
      )
      const voided = open.filter(({ id, agent, bound, terms, policyVersion }) => {
        if (policyVersion >= version) return false
        const args = argumentsOf.get(id)
        const call = args && { agent, toolName: bound.tool_name, skillName: bound.skill_name, args }
        return !call || !termsStand(terms, ruleOn(policy, call))
      })
      if (voided.length) yield voided.map(({ id }) => id)
    } while (open.length === BATCH)
  }
}
