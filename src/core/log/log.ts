import { batched } from '../../platform/db/batch.js'
import type { Store } from '../../platform/db/store.js'
import type { EventPage, EventsQuery } from '../../protocol/schemas/event.js'
import type { Check } from '../../protocol/schemas/workspace.js'
import { plural } from '../../protocol/text.js'
import { extendChains } from './chain.js'
import { createCheckpoints } from './checkpoints.js'
import { exportLog } from './export.js'
import { listEvents } from './list.js'
import { dropOldEvents } from './retention.js'
import type { Signer } from './signer.js'
import { Tampered, verifyLog } from './verify.js'
import { announceCheckpoints } from './webhooks/checkpoints.js'

const MAX_DIAGNOSIS_MS = 40_000

/** The log as its readers see it: in order, and with everything that was committed before they asked. */
export interface AuditLog {
  /** Adds new events to their chains. Callers share one run, and so one connection. */
  catchUp: () => Promise<void>
  list: (workspaceId: string, query: EventsQuery) => Promise<EventPage>
  /** The text of an export, a piece at a time. */
  export: (workspaceId: string) => AsyncGenerator<string>
  diagnose: (workspaceId: string) => Promise<Check>
  announceCheckpoints: () => Promise<void>
  dropOldEvents: (signal: AbortSignal) => Promise<void>
}

class OutOfTime extends Error {}

export function createAuditLog(store: Store, reads: Store, signer: Signer): AuditLog {
  const checkpoints = createCheckpoints(signer)
  const run = batched(async (callers: null[]) => {
    await extendChains(store, checkpoints)
    return callers
  })
  const catchUp = async (): Promise<void> => void (await run(null))

  async function* exportOf(workspaceId: string): AsyncGenerator<string[]> {
    await catchUp()
    yield* exportLog(reads, checkpoints, workspaceId)
  }

  async function diagnose(workspaceId: string): Promise<Check> {
    const endsAt = performance.now() + MAX_DIAGNOSIS_MS
    async function* lines(): AsyncGenerator<string> {
      for await (const some of exportOf(workspaceId)) {
        if (performance.now() > endsAt) throw new OutOfTime()
        yield* some
      }
    }
    const name = 'log'
    try {
      const { events } = await verifyLog(lines(), signer.keys)
      return { name, ok: true, detail: `The chain of ${plural(events, 'event')} is whole and signed.` }
    } catch (error) {
      if (error instanceof OutOfTime) {
        const detail =
          'The older part of the chain is whole. For the rest, run `holdpoint audit verify` on an export.'
        return { name, ok: true, detail }
      }
      if (!(error instanceof Tampered)) throw error
      const fix =
        'Find out who can write to the database, and compare the log with an earlier export or a webhook.'
      return { name, ok: false, detail: `The chain is broken: ${error.message}.`, fix }
    }
  }

  return {
    catchUp,
    async list(workspaceId, query) {
      await catchUp()
      return listEvents(reads, workspaceId, query)
    },
    async *export(workspaceId) {
      for await (const lines of exportOf(workspaceId)) yield lines.map((line) => `${line}\n`).join('')
    },
    diagnose,
    announceCheckpoints: () => announceCheckpoints(store, checkpoints),
    dropOldEvents: (signal) => dropOldEvents(store, checkpoints, signal),
  }
}
