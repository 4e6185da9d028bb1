import { sql } from 'drizzle-orm'
import { input, statement } from '../db/statement.js'
import { type Store, transaction } from '../db/store.js'
import { type Principal, readKey } from '../workspaces/keyring.js'
import type { CompiledPolicies } from '../workspaces/policies.js'
import type { Governing } from './answers.js'

/** A transaction in which one agent's calls are judged alone, across all replicas. */
export interface Turn extends Governing {
  tx: Store
  agent: Principal
}

const workspaceLock = sql`hashtextextended(${input} ->> 0, 0)`

const lockAgent = statement<[workspaceId: string, agent: string]>(
  'lock_agent',
  sql`select pg_advisory_xact_lock_shared(${workspaceLock}), pg_advisory_xact_lock(hashtextextended(${input}::text, 0))`,
)

const lockWorkspace = statement<[workspaceId: string]>(
  'lock_workspace',
  sql`select pg_advisory_xact_lock(${workspaceLock})`,
)

/** A transaction during which no agent of the workspace has a turn. */
export function betweenTurns<T>(
  store: Store,
  workspaceId: string,
  work: (tx: Store) => Promise<T>,
): Promise<T> {
  return transaction(store, async (tx) => {
    await lockWorkspace(tx.db, [workspaceId])
    return work(tx)
  })
}

/** The key and the policy version are read afresh inside the turn: holds and claims never trust a cache. */
export function takeTurn<T>(
  store: Store,
  policies: CompiledPolicies,
  { workspaceId, name, tokenHash }: Principal,
  work: (turn: Turn) => Promise<T>,
): Promise<T> {
  return transaction(store, async (tx) => {
    // One round trip. A transaction's statements run in the order sent, so the key is read under the lock.
    const [, agent] = await Promise.all([lockAgent(tx.db, [workspaceId, name]), readKey(tx.db, tokenHash)])
    const version = agent.policyVersion
    return work({ tx, agent, version, policy: await policies(tx.db, workspaceId, version) })
  })
}
