// What a candidate policy would have said about recorded calls.

import { isJsonObject, parseJson } from '../../protocol/json.js'
import { EACH, overlaps, type Path, parsePath } from '../../protocol/path.js'
import type { Verdict } from '../../protocol/schemas/call.js'
import type { EventView } from '../../protocol/schemas/event.js'
import { type Clause, isEffectKind, type Place } from '../clause.js'
import type { Policy } from '../compile.js'
import { sum } from '../limits/decimal.js'
import { overruns } from '../limits/limit.js'
import { atCost, chargesOf, type Ruling, ruleOn, type Trial } from '../ruling.js'
import { createLedger } from './ledger.js'

type Evaluation = EventView<'evaluated'>

const DAY_MS = 86_400_000

interface ReplayReport {
  calls: number
  unchanged: number
  /** Calls whose verdict depends on arguments that were masked, cut or erased. */
  unknown: number
  changes: { from: Verdict; to: Verdict; tool: string; rule: string; calls: number; example: string }[]
  /** Including those that a candidate in shadow mode would only log. */
  holds: number
  /** The span of the calls; at least one. */
  days: number
  holds_per_day: number
}

/** `evaluations` come oldest first. */
export async function replay(
  policy: Policy,
  evaluations: AsyncIterable<Evaluation> | Evaluation[],
): Promise<ReplayReport> {
  const counts = { calls: 0, unchanged: 0, unknown: 0, holds: 0 }
  const changes = new Map<string, ReplayReport['changes'][number]>()
  const applyLimit = createLimits()
  let [first, last] = [Number.POSITIVE_INFINITY, 0]

  for await (const event of evaluations) {
    const { verdict: from, tool, call } = event
    // A replayed approval is held whatever the policy says.
    if (!from || event.reason_code === 'already_ran' || event.amends) continue
    counts.calls++
    last = Date.parse(event.at)
    first = Math.min(first, last)
    const ruling = applyLimit(ruleOnRecord(policy, event), event.agent, last)
    if (!ruling) counts.unknown++
    else if (ruling.verdict === from) counts.unchanged++
    else {
      const change = { from, to: ruling.verdict, tool, rule: ruling.rule.label }
      const key = JSON.stringify(change)
      changes.set(key, { ...change, calls: (changes.get(key)?.calls ?? 0) + 1, example: call })
    }
    if ((ruling?.shadowed ?? ruling?.verdict) === 'pending_approval') counts.holds++
  }
  const days = Math.max(1, (last - first) / DAY_MS)
  const sorted = [...changes.values()].sort((a, b) => b.calls - a.calls)
  return { ...counts, changes: sorted, days, holds_per_day: counts.holds / days }
}

/** Undefined if any rule that was tried could have gone either way on what the record hides. */
function ruleOnRecord(policy: Policy, event: Evaluation): Ruling | undefined {
  const recorded = parseJson(event.arguments ?? 'null')
  const hidden = isJsonObject(recorded) ? event.hidden.map(parsePath) : [[]]
  const call = {
    agent: event.agent,
    bound: { ...event, tool_name: event.tool },
    args: isJsonObject(recorded) ? recorded : {},
  }
  const trials: Trial[] = []
  // The log does not say what a run had cost, only whether it was past a cap.
  const cents = event.reason_code === 'cost_cap' ? Number.POSITIVE_INFINITY : 0
  const ruling = atCost(
    ruleOn(policy, call, (trial) => trials.push(trial)),
    cents,
  )
  const isKnown = (clause: Clause): boolean =>
    typeof clause.place === 'string'
      ? !textsAt(event, clause.place).some((text) => text.includes('[masked') || text === '[cut]')
      : !hidden.some((path) => needs(clause, path))
  const isCertain = ({ rule, missed, readings, cleaned }: Trial): boolean => {
    const known = rule.clauses.map(isKnown)
    if (missed !== null || readings.some(({ truth }, index) => truth === false && known[index])) return true
    // A sanitize rule reads every string, and might have found something in those that are hidden.
    return !known.includes(false) && (!rule.sanitize || cleaned !== null || hidden.length === 0)
  }
  const counted = chargesOf(ruling).flatMap(({ limit }) => [limit.sum, limit.by])
  const isCountable = !counted.some((path) => path && hidden.some((each) => overlaps(path, each)))
  return trials.every(isCertain) && isCountable ? ruling : undefined
}

function textsAt(event: Evaluation, field: Exclude<Place, Path>): string[] {
  return isEffectKind(field) ? (event.effects?.[field] ?? []) : [event[field] ?? '']
}

function needs({ place, source }: Clause, hidden: Path): boolean {
  if (typeof place === 'string') return false
  // A masked value still exists, but what lay beneath it is lost.
  const isAbove = place.length > hidden.length || place.includes(EACH)
  return overlaps(place, hidden) && (source.op !== 'exists' || isAbove)
}

/** Counts calls against each limit. An unknown call may or may not have counted, and for any amount. */
function createLimits(): (ruling: Ruling | undefined, agent: string, at: number) => Ruling | undefined {
  const ledger = createLedger()
  const unknownTimes = new Map<string, number[]>()

  return (ruling, agent, at) => {
    const unknown = unknownTimes.get(agent) ?? []
    unknownTimes.set(agent, unknown)
    if (ruling) {
      const charges = chargesOf(ruling)
      const least = ledger.spent(ruling, agent, at)
      const doubts = charges.map(
        ({ limit }) =>
          unknown.length - 1 - unknown.findLastIndex((time) => time <= at - limit.perSeconds * 1000),
      )
      const most = least.map((spent, index) => sum([spent, String(doubts[index])]))
      const surelyFits =
        !charges.some(({ limit }, index) => limit.sum && doubts[index]) &&
        overruns(charges, most).length === 0
      if (surelyFits || overruns(charges, least).length > 0) return ledger.admit(ruling, agent, at)
    }
    unknown.push(at)
    return undefined
  }
}
