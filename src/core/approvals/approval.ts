// An approval as it is stored, and the ways to read one.
import { and, eq, getTableColumns, isNull, type SQL, sql } from 'drizzle-orm'
import { approvals } from '../../platform/db/schema/approvals.js'
import { clock, type Db } from '../../platform/db/store.js'
import { ID_PATTERN } from '../../protocol/ids.js'
import type { Amendment } from '../../protocol/schemas/call.js'
import type { Agent } from '../workspaces/keyring.js'

const { sealedArguments, sealedView: _, ...stored } = getTableColumns(approvals)

export const isOpen = isNull(approvals.settledAt)
export const isLapsed = sql<boolean>`(${isOpen} and coalesce(${approvals.deadline} <= ${clock}, false))`
/** The guard on every decision, claim and cancellation: deadlines hold whether or not a sweep has run. */
export const isLive = sql`(${isOpen} and not ${isLapsed})`

/** Every column but the arguments, which can be large and are read only where they are shown. */
export const columns = {
  ...stored,
  lapsed: isLapsed,
  argumentsBytes: sql<number>`coalesce(octet_length(${sealedArguments}), 0)`,
}

export type Approval = Omit<typeof approvals.$inferSelect, 'sealedArguments' | 'sealedView'> & {
  lapsed: boolean
  argumentsBytes: number
}

export const byId = (id: string): SQL => eq(approvals.id, id)

export async function lockApproval(tx: Db, id: string, ...conditions: SQL[]): Promise<Approval | undefined> {
  const [approval] = await tx
    .select(columns)
    .from(approvals)
    .where(and(byId(id), ...conditions))
    .for('update')
  return approval
}

export async function lockOwnApproval(tx: Db, agent: Agent, id: string): Promise<Approval | undefined> {
  if (!ID_PATTERN.test(id)) return undefined
  return lockApproval(tx, id, eq(approvals.workspaceId, agent.workspaceId), eq(approvals.agent, agent.name))
}

/** Who may approve now: escalation adds to the rule's list. */
export function approversOf({ ruling: { review }, escalated }: Approval): string[] {
  return [...new Set([...review.approvers, ...(escalated ? (review.escalate?.approvers ?? []) : [])])]
}

/** An amendment as the agent is told it. */
export function amendmentOf({ amendment }: Pick<Approval, 'amendment'>): Amendment | null {
  return amendment && { ...amendment, changes: amendment.changes.map(({ path, value }) => ({ path, value })) }
}
