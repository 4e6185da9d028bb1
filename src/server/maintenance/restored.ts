// A restore forgets what was spent after the backup, so everything that could be spent again is ended.
import { isNull, sql } from 'drizzle-orm'
import { endStandings, isStanding } from '../../core/approvals/standing.js'
import { expireDue } from '../../core/approvals/sweep.js'
import { appendEvents, type NewEvent, SYSTEM } from '../../core/log/append.js'
import { approvals } from '../../platform/db/schema/approvals.js'
import { gatewayMemory } from '../../platform/db/schema/upstreams.js'
import { sessions, workspaces } from '../../platform/db/schema/workspaces.js'
import { type Store, transaction } from '../../platform/db/store.js'
import { type Settings, StartError } from '../settings.js'
import { openStorage } from '../storage.js'

export interface Ended {
  approvals: number
  standing: number
  sessions: number
}

export async function markRestored(settings: Settings): Promise<Ended> {
  const { database, cipher } = await openStorage(settings, { mustExist: true })
  const store = { db: database.readDb, cipher }
  try {
    // Only a running server listens for notifications. The embedded database has its directory lock instead.
    const isServing = sql`datname = current_database() and application_name = 'holdpoint' and query ilike 'listen %'`
    if (await store.db.$count(sql`pg_stat_activity`, isServing)) {
      throw new StartError(
        'a Holdpoint server is using this database; stop every replica, and run this again',
      )
    }
    const ended = await transaction(store, endWhatIsOpen)
    await expireDue(store)
    await store.db.execute(sql`analyze`)
    return ended
  } finally {
    await database.close()
  }
}

async function endWhatIsOpen(tx: Store): Promise<Ended> {
  const { id, workspaceId } = approvals
  const open = await tx.db
    .update(approvals)
    .set({ deadline: sql`now() - interval '1 millisecond'` })
    .where(isNull(approvals.settledAt))
    .returning({ workspaceId })
  const standing = await tx.db.select({ id, workspaceId }).from(approvals).where(isStanding)
  await endStandings(
    tx,
    standing.map((each) => each.id),
    'restored',
    SYSTEM,
  )
  // A continuation of an MCP call passes once, like an approval.
  await tx.db.delete(gatewayMemory)
  const signedIn = await tx.db.delete(sessions).returning({ tokenHash: sessions.tokenHash })

  const logged = (await tx.db.select({ workspaceId: workspaces.id }).from(workspaces)).map(
    (own): NewEvent => {
      const count = (rows: { workspaceId: string }[]): number =>
        rows.filter((row) => row.workspaceId === own.workspaceId).length
      return {
        ...own,
        actor: SYSTEM,
        type: 'restored',
        detail: { approvals: count(open), standing: count(standing) },
      }
    },
  )
  await appendEvents(tx, logged)
  return { approvals: open.length, standing: standing.length, sessions: signedIn.length }
}
