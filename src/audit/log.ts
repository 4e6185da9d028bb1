import { batched } from '../db/batch.js'
import type { Store } from '../db/store.js'
import { listEvents } from '../events/list.js'
import type { EventPage, EventsQuery } from '../protocol/event.js'
import { assignPositions } from './positions.js'

/** The log as its readers see it: in order, and with everything that was committed before they asked. */
export interface AuditLog {
  /** Gives new events their positions. Callers share one run, and so one connection. */
  catchUp: () => Promise<void>
  list: (workspaceId: string, query: EventsQuery) => Promise<EventPage>
}

export function createAuditLog(store: Store, reads: Store): AuditLog {
  const run = batched(async (callers: null[]) => {
    await assignPositions(store.db)
    return callers
  })
  const catchUp = async (): Promise<void> => void (await run(null))
  return {
    catchUp,
    async list(workspaceId, query) {
      await catchUp()
      return listEvents(reads, workspaceId, query)
    },
  }
}
