// Console sessions. They live in the database, so every replica knows them, and they hold no rights of
// their own: each use checks the key that signed in.
import { and, eq, gt, lte, sql } from 'drizzle-orm'
import { sessions, workspaces } from '../db/schema/workspaces.js'
import { clock, type Db, seconds } from '../db/store.js'
import { Refusal } from '../protocol/errors.js'
import { newSecret, sha256 } from '../protocol/ids.js'
import type { Keyring, Principal } from './keyring.js'

export const SESSION_SECONDS = 12 * 3600

export interface Session {
  principal: Principal
  workspaceName: string
}

/** Returns the session's token, of which only the hash is stored. */
export async function startSession(db: Db, { tokenHash: keyHash }: Principal): Promise<string> {
  const token = newSecret()
  const expiresAt = sql`${clock} + ${seconds(SESSION_SECONDS)}`
  await db.insert(sessions).values({ tokenHash: sha256(token), keyHash, expiresAt })
  return token
}

/** Throws `unauthorized` if the session or its key has ended. */
export async function resumeSession(db: Db, keyring: Keyring, token: string): Promise<Session> {
  const [session] = await db
    .select({ keyHash: sessions.keyHash })
    .from(sessions)
    .where(and(eq(sessions.tokenHash, sha256(token)), gt(sessions.expiresAt, clock)))
  if (!session) throw new Refusal('unauthorized', 'the session has ended')
  const principal = await keyring.verify(session.keyHash)
  const [workspace] = await db
    .select({ name: workspaces.name })
    .from(workspaces)
    .where(eq(workspaces.id, principal.workspaceId))
  return { principal, workspaceName: workspace?.name ?? '' }
}

export async function endSession(db: Db, token: string): Promise<void> {
  await db.delete(sessions).where(eq(sessions.tokenHash, sha256(token)))
}

export async function forgetEndedSessions(db: Db): Promise<void> {
  await db.delete(sessions).where(lte(sessions.expiresAt, clock))
}
