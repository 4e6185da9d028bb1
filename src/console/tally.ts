// Holds, counted the ways that the overview shows them. Pure.
import type { Hold } from '../approvals/overview.js'
import type { ApprovalState } from '../protocol/approval.js'

/** A rule this often approved, over this many decisions, is probably no longer read. */
const ROUTINE = { rate: 0.95, decisions: 20 }

export interface Tally {
  total: number
  counts: Record<ApprovalState, number>
  /** The share of decisions that were approvals. Like the median, undefined without a decision. */
  approvalRate: number | undefined
  medianSeconds: number | undefined
  isRoutine: boolean
}

export function tally(holds: Hold[]): Tally {
  const counts = { approved: 0, rejected: 0, expired: 0, cancelled: 0, pending: 0 }
  for (const { result } of holds) counts[result]++
  const waits = holds.flatMap(({ waitedSeconds }) => waitedSeconds ?? []).sort((a, b) => a - b)
  const decisions = counts.approved + counts.rejected
  return {
    total: holds.length,
    counts,
    approvalRate: decisions ? counts.approved / decisions : undefined,
    medianSeconds: waits[Math.ceil(waits.length / 2) - 1],
    isRoutine: decisions >= ROUTINE.decisions && counts.approved / decisions >= ROUTINE.rate,
  }
}

/** The busiest rule first. */
export function tallyByRule(holds: Hold[]): (Tally & { rule: string })[] {
  const byRule = new Map<string, Hold[]>()
  for (const hold of holds) {
    if (!byRule.get(hold.rule)?.push(hold)) byRule.set(hold.rule, [hold])
  }
  return [...byRule].map(([rule, held]) => ({ rule, ...tally(held) })).sort((a, b) => b.total - a.total)
}

/** One tally for each range from `bounds[n]` up to `bounds[n + 1]`. The last range has no end. */
export function tallyByRange(
  holds: Hold[],
  measure: (hold: Hold) => number | null,
  bounds: number[],
): Tally[] {
  return bounds.map((from, index) => {
    const to = bounds[index + 1] ?? Number.POSITIVE_INFINITY
    return tally(
      holds.filter((hold) => {
        const value = measure(hold)
        return value !== null && value >= from && value < to
      }),
    )
  })
}
