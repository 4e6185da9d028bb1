// What the database knows that the judgement of a call depends on.

import { and, eq, inArray, sql } from 'drizzle-orm'
import { approvals } from '../../../platform/db/schema/approvals.js'
import { clock, type Store } from '../../../platform/db/store.js'
import { ID_PATTERN } from '../../../protocol/ids.js'
import { type Approval, columns, opened } from '../../approvals/approval.js'
import type { Standing } from '../../approvals/standing.js'
import type { Stop } from '../../workspaces/keyring.js'
import type { RuledCall } from '../call.js'
import type { HistoryIds } from './history.js'

/** A locked approval, with the database's time as it was read. */
export type KnownApproval = Approval & { readAt: Date }

export interface Facts {
  /** The id that the call gets if it is a new one. */
  newId: string
  /** A stop that covers the agent. */
  stop: Stop | null
  /** The approval that the request's header names; `unknown` if the agent has none by that id. A `continuation` was let through before. */
  presented: KnownApproval | 'none' | 'unknown' | 'continuation'
  /** Whether the presented approval's `unchanged` values still hold. Undefined until their sources have been asked. */
  factsHold?: boolean
  /** Earlier approvals of the same call. */
  history: {
    /** The one that is not settled, though its deadline may have passed. */
    open: KnownApproval | null
    /** The latest under which the call ran. */
    claimed: KnownApproval | null
    /** One whose rejection still stands in the call's way. */
    rejected: KnownApproval | null
  }
  /** The standing approvals that together cover this call. Each is in force, and has a use left. */
  standing: Standing[]
  /** What the call's run has cost; infinite if a reply of it had no price. It is read only where a cap applies. */
  runCents: number
  /** How many of the agent's approvals are open. */
  openHolds: number
  /** How much the agent has spent of each of the rule's limits, as decimals. */
  spent: string[]
}

/** The facts of a call that the gate has never seen, from an agent that has used nothing up. */
export function noFacts(newId: string): Facts {
  const history = { open: null, claimed: null, rejected: null }
  return {
    newId,
    stop: null,
    presented: 'none',
    history,
    standing: [],
    runCents: 0,
    openHolds: 0,
    spent: [],
  }
}

export interface Submission extends RuledCall {
  /** The request's approval header. */
  approvalId: string | undefined
  isContinuation?: boolean
  factsHold?: boolean
}

type ApprovalFacts = Pick<Facts, 'presented' | 'history'>

/**
 * Locks the approvals that these submissions name or follow, so that no reviewer changes one meanwhile. It waits for
 * no lock: a submission is `busy` if another transaction holds one of its approvals.
 */
export async function lockApprovalsOf(
  { db, cipher }: Store,
  workspaceId: string,
  histories: Map<Submission, HistoryIds>,
): Promise<(submission: Submission) => ApprovalFacts | 'busy'> {
  const idsOf = (submission: Submission): string[] =>
    [submission.approvalId, ...Object.values(histories.get(submission) ?? {})].filter((id): id is string =>
      ID_PATTERN.test(id ?? ''),
    )
  const ids = [...histories.keys()].flatMap(idsOf)
  const among = (some: string[]) => and(inArray(approvals.id, some), eq(approvals.workspaceId, workspaceId))
  const rows = ids.length
    ? await db
        .select({ ...columns, readAt: sql`${clock}`.mapWith(approvals.createdAt) })
        .from(approvals)
        .where(among(ids))
        .for('update', { skipLocked: true })
    : []
  const byId = new Map<string | null | undefined, KnownApproval>(
    rows.map((row) => [row.id, opened(cipher, row)]),
  )
  const missing = ids.filter((id) => !byId.has(id))
  const skipped = missing.length
    ? await db.select({ id: approvals.id }).from(approvals).where(among(missing))
    : []

  return (submission) => {
    if (skipped.some(({ id }) => idsOf(submission).includes(id))) return 'busy'
    const { call, approvalId, isContinuation } = submission
    const earlier = histories.get(submission)
    const [named, open] = [byId.get(approvalId), byId.get(earlier?.open)]
    const own = named?.agent === call.agent ? named : 'unknown'
    return {
      presented: isContinuation ? 'continuation' : approvalId === undefined ? 'none' : own,
      history: {
        // The open approval can have been settled between the reading of the history and its lock.
        open: open?.settledAt === null ? open : null,
        rejected:
          open?.state === 'rejected' || open?.state === 'amended'
            ? open
            : (byId.get(earlier?.rejected) ?? null),
        claimed: byId.get(earlier?.claimed) ?? null,
      },
    }
  }
}
