// An approval as it is stored, and the ways to read one.
import { and, eq, getTableColumns, inArray, isNull, type SQL, sql } from 'drizzle-orm'
import { approvals } from '../db/schema/approvals.js'
import { clock, type Db, type Store } from '../db/store.js'
import { Refusal } from '../protocol/errors.js'
import { isJsonObject, type JsonObject, parseJson } from '../protocol/json.js'

const { sealedArguments: _, ...stored } = getTableColumns(approvals)

export const isOpen = isNull(approvals.settledAt)
export const isLapsed = sql<boolean>`(${isOpen} and coalesce(${approvals.deadline} <= ${clock}, false))`
/** The guard on every decision, claim and cancellation: deadlines hold whether or not a sweep has run. */
export const isLive = sql`(${isOpen} and not ${isLapsed})`

/** Every column but the arguments, which can be large and are read only where they are shown. */
export const columns = { ...stored, lapsed: isLapsed }

export type Approval = Omit<typeof approvals.$inferSelect, 'sealedArguments'> & { lapsed: boolean }

export const byId = (id: string): SQL => eq(approvals.id, id)

export async function lockApproval(tx: Db, id: string, ...conditions: SQL[]): Promise<Approval | undefined> {
  const [approval] = await tx
    .select(columns)
    .from(approvals)
    .where(and(byId(id), ...conditions))
    .for('update')
  return approval
}

export const argumentsContext = (id: string): string => `arguments ${id}`

/** The arguments of these approvals, by id. Those that retention has erased are absent. */
export async function readArguments({ db, cipher }: Store, ids: string[]): Promise<Map<string, JsonObject>> {
  const rows = await db
    .select({ id: approvals.id, sealed: approvals.sealedArguments })
    .from(approvals)
    .where(inArray(approvals.id, ids))
  const found = new Map<string, JsonObject>()
  for (const { id, sealed } of rows) {
    if (sealed === null) continue
    const args = parseJson(cipher.open(sealed, argumentsContext(id)))
    if (!isJsonObject(args)) throw new Refusal('internal', `the arguments of approval ${id} are damaged`)
    found.set(id, args)
  }
  return found
}

/** Who may approve now: escalation adds to the rule's list. */
export function approversOf({ ruling: { review }, escalated }: Approval): string[] {
  return [...new Set([...review.approvers, ...(escalated ? (review.escalate?.approvers ?? []) : [])])]
}
