// What a candidate policy would have said about recorded calls.
import type { Verdict } from '../../protocol/call.js'
import type { EventView } from '../../protocol/event.js'
import { isJsonObject, parseJson } from '../../protocol/json.js'
import type { Clause } from '../clause.js'
import type { Policy } from '../compile.js'
import { type Path, parsePath, startsWith } from '../path.js'
import { limitOf, pastLimit, type Ruling, ruleOn, type Trial } from '../ruling.js'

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
    if (!from || event.reason_code === 'already_ran') continue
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
  const ruling = ruleOn(policy, call, (trial) => trials.push(trial))
  const isCertain = ({ rule, missed, truths }: Trial): boolean => {
    const known = rule.clauses.map((clause) => !hidden.some((path) => needs(clause, path)))
    return (
      missed !== null ||
      !known.includes(false) ||
      truths.some((truth, index) => truth === false && known[index])
    )
  }
  return trials.every(isCertain) ? ruling : undefined
}

function needs({ path, source }: Clause, hidden: Path): boolean {
  if (source.op === 'exists') return path.length > hidden.length && startsWith(path, hidden)
  return startsWith(path, hidden) || startsWith(hidden, path)
}

/** Counts calls against each `limit` as the gate would. An unknown call may or may not have counted. */
function createLimits(): (ruling: Ruling | undefined, agent: string, at: number) => Ruling | undefined {
  const times = new Map<string, number[]>()
  const timesOf = (...key: string[]): number[] => {
    const list = times.get(String(key)) ?? []
    times.set(String(key), list)
    return list
  }
  const countAfter = (list: number[], start: number): number =>
    list.length - 1 - list.findLastIndex((at) => at <= start)

  return (ruling, agent, at) => {
    const unknown = timesOf('unknown', agent)
    const limit = ruling && limitOf(ruling)
    if (ruling && !limit) return ruling
    if (ruling && limit) {
      const start = at - limit.perSeconds * 1000
      const used = timesOf(ruling.rule.identity, agent)
      const certain = countAfter(used, start)
      if (certain >= limit.calls) return pastLimit(ruling)
      if (certain + countAfter(unknown, start) < limit.calls) {
        used.push(at)
        return ruling
      }
    }
    unknown.push(at)
    return undefined
  }
}
