import { fileURLToPath } from 'node:url'
import { sql } from 'drizzle-orm'
import type { MigrationConfig } from 'drizzle-orm/migrator'
import { keyCheck } from './schema/workspaces.js'
import type { Store } from './store.js'

const KEY_CHECK = 'key check'

export class WrongKeyError extends Error {
  constructor() {
    super(
      'HOLDPOINT_ENCRYPTION_KEY is not the key that this database was written with. Set the original key; nothing was changed.',
    )
  }
}

/** Checks the encryption key, then migrates. The caller keeps other processes out meanwhile. */
export async function prepare(
  { db, cipher }: Store,
  migrate: (config: MigrationConfig) => Promise<void>,
): Promise<void> {
  const [table] = await db
    .select({ exists: sql<boolean>`to_regclass('key_check') is not null` })
    .from(sql`(select) as one`)
  const [check] = table?.exists ? await db.select().from(keyCheck) : []
  try {
    if (check) cipher.open(check.sealed, KEY_CHECK)
  } catch {
    throw new WrongKeyError()
  }
  await migrate({ migrationsFolder: fileURLToPath(new URL('../../drizzle', import.meta.url)) })
  if (!check) await db.insert(keyCheck).values({ sealed: cipher.seal('', KEY_CHECK) })
}
