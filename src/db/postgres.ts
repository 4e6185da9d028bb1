import { drizzle } from 'drizzle-orm/postgres-js'
import { migrate } from 'drizzle-orm/postgres-js/migrator'
import postgres from 'postgres'
import type { Cipher } from './cipher.js'
import { prepare } from './migrate.js'
import type { Database } from './store.js'

const TIMEOUT_SECONDS = 4
const READ_TIMEOUT_SECONDS = 20
const READ_CONNECTIONS = 3

export async function openPostgres(url: string, cipher: Cipher): Promise<Database> {
  await migrateAlone(url, cipher)
  const client = postgres(url, {
    onnotice: () => {},
    connect_timeout: TIMEOUT_SECONDS,
    queue_timeout: TIMEOUT_SECONDS,
    query_timeout: TIMEOUT_SECONDS,
    cancel_timeout: 1,
    backoff: () => 0.5,
    connection: {
      application_name: 'holdpoint',
      // A frozen replica must not keep its locks.
      idle_in_transaction_session_timeout: 15_000,
      // A prepared plan outlives the table size that it was made for, so it must not count on a small one.
      enable_seqscan: 'off',
      jit: 'off',
    },
  })
  const reader = postgres(url, {
    onnotice: () => {},
    max: READ_CONNECTIONS,
    connect_timeout: TIMEOUT_SECONDS,
    queue_timeout: READ_TIMEOUT_SECONDS,
    query_timeout: READ_TIMEOUT_SECONDS,
    cancel_timeout: 1,
    backoff: () => 0.5,
    connection: { application_name: 'holdpoint', jit: 'off' },
  })
  return {
    kind: 'postgres',
    db: drizzle(client),
    readDb: drizzle(reader),
    listen: (channel, hear) => client.listen(channel, hear),
    close: async () => void (await Promise.all([client, reader].map((pool) => pool.end({ timeout: 1 })))),
  }
}

/** Replicas that start together take turns. The lock ends with the connection. */
async function migrateAlone(url: string, cipher: Cipher): Promise<void> {
  const client = postgres(url, { max: 1, max_lifetime: null, connect_timeout: 10, onnotice: () => {} })
  try {
    await client`select pg_advisory_lock(hashtextextended('holdpoint migrations', 0))`
    const db = drizzle(client)
    await prepare({ db, cipher }, (config) => migrate(db, config))
  } finally {
    await client.end({ timeout: 1 })
  }
}
