import { and, desc, eq } from 'drizzle-orm'
import { LRUCache } from 'lru-cache'
import { policies, workspaces } from '../db/schema/workspaces.js'
import type { Db, Store } from '../db/store.js'
import { appendEvents } from '../events/append.js'
import type { Policy } from '../policy/compile.js'
import { restorePolicy } from '../policy/load.js'
import { notFound } from '../protocol/errors.js'
import { normalize, parseJson } from '../protocol/json.js'
import type { PolicyVersionView } from '../protocol/workspace.js'
import type { Author } from './keys.js'

export interface StoredPolicy {
  version: number
  json: string
}

/** A version of a workspace's policy; without `version`, the one in force. */
export async function readPolicy(db: Db, workspaceId: string, version?: number): Promise<StoredPolicy> {
  const [row] = await db
    .select({ version: policies.version, json: policies.json })
    .from(policies)
    .where(
      and(
        eq(policies.workspaceId, workspaceId),
        version === undefined ? undefined : eq(policies.version, version),
      ),
    )
    .orderBy(desc(policies.version))
    .limit(1)
  if (!row) throw notFound('policy version')
  return row
}

/** Newest first. */
export async function listPolicyVersions(db: Db, workspaceId: string): Promise<PolicyVersionView[]> {
  const rows = await db
    .select({ version: policies.version, createdAt: policies.createdAt, createdBy: policies.createdBy })
    .from(policies)
    .where(eq(policies.workspaceId, workspaceId))
    .orderBy(desc(policies.version))
  return rows.map((row) => ({
    version: row.version,
    created_at: row.createdAt.toISOString(),
    created_by: row.createdBy,
  }))
}

/** In a transaction: puts `json` in force as a new version, unless it equals the current one. */
export async function savePolicy(
  tx: Store,
  { workspaceId, actor }: Author,
  json: string,
): Promise<StoredPolicy & { changed: boolean }> {
  const workspace = eq(workspaces.id, workspaceId)
  await tx.db.select({ id: workspaces.id }).from(workspaces).where(workspace).for('no key update')
  const current = await readPolicy(tx.db, workspaceId)
  const meaningOf = (text: string): string => normalize(parseJson(text))
  if (meaningOf(current.json) === meaningOf(json)) return { ...current, changed: false }

  const version = current.version + 1
  await tx.db.insert(policies).values({ workspaceId, version, json, createdBy: actor })
  await tx.db.update(workspaces).set({ policyVersion: version }).where(workspace)
  await appendEvents(tx, [
    { workspaceId, actor, type: 'policy_changed', detail: { policy_version: version } },
  ])
  return { version, json, changed: true }
}

export type CompiledPolicies = (db: Db, workspaceId: string, version: number) => Promise<Policy>

/** Versions never change, so each is compiled once. */
export function createCompiledPolicies(): CompiledPolicies {
  const cache = new LRUCache<string, Policy>({ max: 200 })
  return async (db, workspaceId, version) => {
    const key = `${workspaceId}:${version}`
    const cached = cache.get(key)
    if (cached) return cached
    const { json } = await readPolicy(db, workspaceId, version)
    const policy = cache.get(key) ?? restorePolicy(json)
    cache.set(key, policy)
    return policy
  }
}
