import { fileURLToPath } from 'node:url'
import { inArray, sql } from 'drizzle-orm'
import { type MigrationConfig, readMigrationFiles } from 'drizzle-orm/migrator'
import { adoptKey, requireKeys } from './encryption/key-check.js'
import type { Db, Store } from './store.js'

// Drizzle skips every migration that is older than its table's newest row, so no other app may share the table.
const MIGRATIONS = {
  migrationsFolder: fileURLToPath(new URL('../../../drizzle', import.meta.url)),
  migrationsSchema: 'public',
  migrationsTable: 'holdpoint_migrations',
} satisfies MigrationConfig

/** The part of an upgrade that SQL cannot do, because it needs the encryption key or the policy. */
export type Upgrade = (store: Store) => Promise<void>

/** Checks the encryption key, then migrates. The caller keeps other processes out meanwhile. */
export async function prepare(
  store: Store,
  migrate: (config: MigrationConfig) => Promise<void>,
  upgrade: Upgrade,
): Promise<void> {
  const { db } = store
  const isInUse = await hasTable(db, 'key_check')
  if (isInUse) await requireKeys(store)
  if (isInUse && !(await hasTable(db, 'public.holdpoint_migrations'))) await db.transaction(carryOverHistory)
  await migrate(MIGRATIONS)
  await adoptKey(store)
  await upgrade(store)
}

export async function hasTable(db: Db, name: string): Promise<boolean> {
  const [table] = await db
    .select({ exists: sql<boolean>`to_regclass(${name}::text) is not null` })
    .from(sql`(select) as one`)
  return table?.exists ?? false
}

/**
 * Release 0.1 kept its history in Drizzle's default table. Only our rows move, and they leave that table,
 * where they would make another app skip its migrations. They are known by their times, because a file's
 * hash changes with its line endings.
 */
async function carryOverHistory(db: Db): Promise<void> {
  const times = readMigrationFiles(MIGRATIONS).map(({ folderMillis }) => folderMillis)
  await db.execute(
    sql`create table public.holdpoint_migrations (id serial primary key, hash text not null, created_at bigint)`,
  )
  await db.execute(sql`
    with ours as (
      delete from drizzle.__drizzle_migrations where ${inArray(sql`created_at`, times)} returning hash, created_at
    )
    insert into public.holdpoint_migrations (hash, created_at) select hash, created_at from ours order by created_at`)
}
