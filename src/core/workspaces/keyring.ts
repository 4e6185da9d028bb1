// From a token to who holds it.
import { sql } from 'drizzle-orm'
import { LRUCache } from 'lru-cache'
import { batched } from '../../platform/db/batch.js'
import { input, statement } from '../../platform/db/statement.js'
import { clock, type Db, type Store } from '../../platform/db/store.js'
import { Refusal } from '../../protocol/errors.js'
import { sha256 } from '../../protocol/ids.js'
import type { Role } from '../../protocol/schemas/workspace.js'
import { slackActor } from '../log/append.js'
import { type Author, ROOT_NAME, revokeKey } from './keys.js'

/** Under the second within which other replicas must see a revocation or a new policy. */
const CACHE_MS = 750

export interface Principal<Held extends Role = Role> extends Author {
  name: string
  role: Held
  slackUserId: string | null
  isRoot: boolean
  tokenHash: string
  /** The workspace's policy version when the key was read. */
  policyVersion: number
  expiresAtMs: number | null
}

/** The holder of a gateway key. Only `asAgent` makes one. */
export type Agent = Principal<'gateway'>

export interface Keyring {
  /** Reads the database. Throws `unauthorized`. */
  verify: (tokenHash: string) => Promise<Principal>
  /** For the hot path: like `verify`, but up to `CACHE_MS` old. */
  verifyCached: (tokenHash: string) => Promise<Principal>
  revoke: (author: Author, keyId: string) => Promise<void>
  /** Makes a change take effect on this replica at once. */
  forget: () => void
}

type KeyRow = Omit<Principal, 'actor' | 'isRoot'>

const findKeys = statement<string[], KeyRow>(
  'find_keys',
  sql`select token_hash as "tokenHash", workspace_id as "workspaceId", keys.name, role,
      slack_user_id as "slackUserId", policy_version as "policyVersion",
      extract(epoch from expires_at)::float8 * 1000 as "expiresAtMs"
    from keys join workspaces on workspaces.id = workspace_id
    where token_hash = any(array(select json_array_elements_text(${input})))
      and revoked_at is null and (expires_at is null or expires_at > ${clock})`,
)

export const unauthorized = (): Refusal =>
  new Refusal(
    'unauthorized',
    'the key is missing, unknown, expired or revoked; send Authorization: Bearer <key>',
  )

/** These keys as the database has them now, in order. One that is unknown, expired or revoked is undefined. */
export async function readKeys(db: Db, tokenHashes: string[]): Promise<(Principal | undefined)[]> {
  const rows = await findKeys(db, [...new Set(tokenHashes)])
  const found = new Map(rows.map((row) => [row.tokenHash, row]))
  return tokenHashes.map((tokenHash) => {
    const row = found.get(tokenHash)
    const via = row?.slackUserId ? `${slackActor(row.slackUserId)} via ` : ''
    return row && { ...row, actor: `${via}key:${row.name}`, isRoot: false }
  })
}

export function createKeyring(store: Store, rootToken: string, defaultWorkspaceId: string): Keyring {
  const root: Principal = {
    workspaceId: defaultWorkspaceId,
    actor: `key:${ROOT_NAME}`,
    name: ROOT_NAME,
    role: 'admin',
    slackUserId: null,
    isRoot: true,
    tokenHash: sha256(rootToken),
    policyVersion: 0,
    expiresAtMs: null,
  }
  const readKey = batched((tokenHashes: string[]) => readKeys(store.db, tokenHashes))
  const verify: Keyring['verify'] = async (tokenHash) => {
    const principal = tokenHash === root.tokenHash ? root : await readKey(tokenHash)
    if (!principal) throw unauthorized()
    return principal
  }
  // Promises are cached, so an entry's age counts from before its read, and `forget` drops reads in flight.
  const cache = new LRUCache<string, Promise<Principal>>({ max: 10_000, ttl: CACHE_MS, memoMethod: verify })
  return {
    verify,
    async verifyCached(tokenHash) {
      const principal = await cache.memo(tokenHash)
      if (principal.expiresAtMs !== null && principal.expiresAtMs <= Date.now()) throw unauthorized()
      return principal
    },
    async revoke(author, keyId) {
      await revokeKey(store, author, keyId)
      cache.clear()
    },
    forget: () => cache.clear(),
  }
}

const MAY_ACT_AS: Record<Role, Role[]> = {
  gateway: ['gateway'],
  viewer: ['viewer'],
  auditor: ['viewer', 'auditor'],
  developer: ['viewer', 'auditor', 'developer'],
  admin: ['viewer', 'auditor', 'developer', 'admin'],
}

export function hasRole(principal: Principal, needed: Role): boolean {
  return MAY_ACT_AS[principal.role].includes(needed)
}

export function requireRole(principal: Principal, needed: Role): Principal {
  if (hasRole(principal, needed)) return principal
  throw new Refusal(
    'forbidden',
    `this needs a key with the role ${needed}; this key's role is ${principal.role}`,
  )
}

export function asAgent(principal: Principal): Agent {
  // No other role may act as this one.
  return requireRole(principal, 'gateway') as Agent
}
