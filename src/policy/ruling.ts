// What a policy says about one call. Pure: the gate, `explain`, `test` and `replay` all rule here.

import type { JsonObject } from '../protocol/json.js'
import type { BoundFields, Verdict } from '../protocol/schemas/call.js'
import { type Clause, type ClauseReading, formatPlace, type Place } from './clause.js'
import type { Policy, Review, Rule, RuleDetails } from './compile.js'
import { type Charge, chargeOf } from './limits/limit.js'
import { createOnce, type Once, type Truth } from './operators/operator.js'
import type { Masks } from './secrets/mask.js'
import type { Cleaned } from './secrets/sanitize.js'

export interface PolicyCall {
  agent: string
  bound: Pick<BoundFields, 'tool_name' | 'skill_name' | 'target' | 'on_behalf_of'>
  args: JsonObject
}

export type ReasonCode =
  | 'rule_matched'
  | 'default_verdict'
  | 'policy_denied'
  | 'unclear_clause'
  | 'quarantined_skill'
  | 'limit_exceeded'
  | 'already_ran'
  | 'cost_cap'
  | 'amended'
  | 'standing_approval'

/** Plain data, so that it can pass between threads. */
export interface Ruling {
  policy: Pick<Policy, 'name' | 'shadowMode'>
  /** What to do, shadow mode included. */
  verdict: Verdict
  /** What shadow mode turned into `audit`. */
  shadowed: Verdict | null
  rule: RuleDetails
  masks: Masks
  quarantined: boolean
  reasonCode: ReasonCode
  /** The policy, the rule and its clauses, in words. */
  because: string
  factors: string[]
  /** An approval stands while the policy gives its call these same terms. */
  terms: string
  /** What the call would take of the rule's limits. Read it through `chargesOf`. */
  charges: Charge[]
  /** The `cap_cost` rules that come first and would match at some cost. Apply them through `atCost`. */
  caps: Finding[]
  /** What a `sanitize` rule made of the arguments. */
  cleaned: Cleaned | null
  /** What the operators found. It quotes the call unmasked, so it is never stored or logged as it is. */
  evidence: Evidence[]
}

export interface Evidence {
  at: Place
  what: string
  text?: string
}

export interface Trial {
  rule: Rule
  /** The matcher that ruled it out before any clause was read. */
  missed: 'skill_name_glob' | 'agent_glob' | null
  readings: ClauseReading[]
  cleaned: Cleaned | null
  result: Truth
}

interface Finding extends Pick<Ruling, 'rule' | 'verdict' | 'reasonCode' | 'factors' | 'cleaned'> {
  /** The first rule that would have let the call run, but for an unclear clause. */
  passedOver?: Trial
}

type Context = Pick<Ruling, 'policy' | 'masks' | 'quarantined' | 'terms' | 'charges' | 'caps' | 'evidence'>

/** The factor that a quarantine adds. */
export const QUARANTINED = 'its skill is quarantined'

const MAX_EVIDENCE = 5

const CONSEQUENCE: Record<Verdict, 'runs' | 'waits' | 'refused'> = {
  allow: 'runs',
  audit: 'runs',
  notify: 'runs',
  pending_approval: 'waits',
  deny: 'refused',
  sanitize: 'refused',
}

export const letsRun = (verdict: Verdict): boolean => CONSEQUENCE[verdict] === 'runs'

/** Whether the call may not run as it is, whatever a reviewer says. */
export const refuses = (verdict: Verdict): boolean => CONSEQUENCE[verdict] === 'refused'

/** `onTrial` hears of each rule that was tried, in order. */
export function ruleOn(policy: Policy, call: PolicyCall, onTrial?: (trial: Trial) => void): Ruling {
  const { tool_name, skill_name } = call.bound
  const evidence: Evidence[] = []
  const caps: Finding[] = []
  const finding = findRule(policy, call, (trial) => {
    if (trial.rule.capCents === null) evidence.push(...evidenceOf(trial))
    else if (trial.result !== false) caps.push(findingOf(trial))
    onTrial?.(trial)
  })
  const quarantined = skill_name !== null && policy.isQuarantined(skill_name)
  const context = {
    policy: { name: policy.name, shadowMode: policy.shadowMode },
    masks: policy.forTool(tool_name).masks,
    quarantined,
    terms: withEscalation(finding.rule.terms + (quarantined ? ':quarantined' : ''), finding.rule.review),
    charges: finding.rule.limits.map((limit) => chargeOf(limit, call.args)),
    caps,
    evidence: evidence.slice(-MAX_EVIDENCE),
  }
  if (!quarantined || refuses(finding.verdict)) return conclude(context, finding)
  return conclude(context, hold(finding, 'quarantined_skill', QUARANTINED))
}

/** The ruling for a call whose run has cost this much. */
export function atCost<Known extends Ruling>(ruling: Known, cents: number): Known {
  const cap = ruling.caps.find(({ rule }) => cents > (rule.capCents ?? 0))
  if (!cap) return ruling
  const spent = Number.isFinite(cents)
    ? `the run has cost ${Number(cents.toFixed(4))} cents, which is past its cap of ${cap.rule.capCents}`
    : `the run has a reply with no price, so it counts as past its cap of ${cap.rule.capCents} cents`
  return {
    ...ruling,
    ...conclude(ruling, { ...cap, reasonCode: 'cost_cap', factors: [...cap.factors, spent] }),
  }
}

/** What the call spends if it runs on this ruling. */
export function chargesOf(ruling: Ruling): Charge[] {
  return letsRun(ruling.verdict) && !ruling.shadowed ? ruling.charges : []
}

/** The ruling for the same call when it does not fit its limits. `overruns` says why. */
export function pastLimit<Known extends Ruling>(ruling: Known, overruns: string[]): Known {
  return { ...ruling, ...conclude(ruling, hold(ruling, 'limit_exceeded', ...overruns)) }
}

/** The ruling for a call that came with a spent approval. It never runs unasked, even in shadow mode. */
export function asReplay<Known extends Ruling>(ruling: Known): Known {
  if (!letsRun(ruling.verdict)) return ruling
  const factor = 'the call came with an approval that was already used'
  return {
    ...ruling,
    verdict: 'pending_approval',
    shadowed: null,
    reasonCode: 'already_ran',
    because: `policy "${ruling.policy.name}": ${factor}`,
    factors: [factor],
  }
}

const ESCALATION = ' escalates to '

function withEscalation(terms: string, { escalate }: Review): string {
  return terms + ESCALATION + JSON.stringify([...new Set(escalate?.approvers)].sort())
}

/** Whether an approval is still good under this ruling. */
export function termsStand(approval: { terms: string; ruling: { review: Review } }, ruling: Ruling): boolean {
  // Release 0.1 left the escalation's approvers out of the terms, but stored them with the review.
  const { terms } = approval
  const whole = terms.includes(ESCALATION) ? terms : withEscalation(terms, approval.ruling.review)
  return whole === ruling.terms && !refuses(ruling.verdict)
}

function findRule(policy: Policy, call: PolicyCall, onTrial: (trial: Trial) => void): Finding {
  // A hold rule with an unclear clause holds, unless what would have come next refuses the call.
  const once = createOnce()
  let unclearHold: Finding | undefined
  let passedOver: Trial | undefined
  let next = findingOf({ rule: policy.fallback, readings: [], cleaned: null })
  for (const rule of policy.forTool(call.bound.tool_name).rules) {
    const trial = tryRule(rule, call, once)
    onTrial(trial)
    if (trial.result === false || rule.capCents !== null) continue
    if (trial.result === 'unclear' && letsRun(rule.verdict)) {
      passedOver ??= trial
      continue
    }
    if (trial.result === true || !rule.holdsIfUnclear) {
      next = findingOf(trial)
      break
    }
    unclearHold ??= { ...findingOf(trial), verdict: 'pending_approval' }
  }
  if (!unclearHold) return Object.assign(next, { passedOver })
  if (!refuses(next.verdict)) return unclearHold
  return { ...next, reasonCode: 'unclear_clause', factors: [...unclearHold.factors, ...next.factors] }
}

function tryRule(rule: Rule, call: PolicyCall, once: Once): Trial {
  const miss = (missed: Trial['missed']): Trial => ({
    rule,
    missed,
    readings: [],
    cleaned: null,
    result: false,
  })
  if (!rule.matchesSkill(call.bound.skill_name ?? '')) return miss('skill_name_glob')
  if (!rule.matchesAgent(call.agent)) return miss('agent_glob')
  const readings = rule.clauses.map((clause) => clause.read(call, once))
  const truths = readings.map(({ truth }) => truth)
  const result = !truths.includes(false) && (truths.includes('unclear') ? 'unclear' : true)
  const cleaned = (result && rule.sanitize?.(call.args)) || null
  return { rule, missed: null, readings, cleaned, result: rule.sanitize && !cleaned ? false : result }
}

/** What kept a permitting rule from matching, or what made a stricter one match. */
function evidenceOf({ rule, readings, result }: Trial): Evidence[] {
  const counts = (truth: Truth): boolean => (letsRun(rule.verdict) ? truth !== true : result !== false)
  return readings.flatMap(({ truth, found, at }) => (found && at && counts(truth) ? [{ ...found, at }] : []))
}

function doubtOf({ place }: Clause, { why = 'is missing or of the wrong type' }: ClauseReading): string {
  return `${formatPlace(place)} ${why}`
}

function findingOf({ rule, readings, cleaned }: Pick<Trial, 'rule' | 'readings' | 'cleaned'>): Finding {
  const factors = rule.clauses.map((clause, index) => {
    const reading = readings[index]
    return reading?.truth === 'unclear'
      ? `${doubtOf(clause, reading)}, so it is unclear whether ${clause.description}`
      : clause.description
  })
  if (cleaned) factors.push(`the arguments have a match of ${cleaned.kinds.join(', ')}`)
  let reasonCode: ReasonCode = rule.index === null ? 'default_verdict' : 'rule_matched'
  if (rule.verdict === 'deny') reasonCode = 'policy_denied'
  if (readings.some(({ truth }) => truth === 'unclear')) reasonCode = 'unclear_clause'
  return { rule: detailsOf(rule), verdict: rule.verdict, reasonCode, factors, cleaned }
}

function detailsOf(rule: Rule): RuleDetails {
  const { index, label, verdict, capCents, limits, review, risk, reversibility, compensation, target } = rule
  const { identity, countedAs, terms } = rule
  return {
    index,
    label,
    verdict,
    capCents,
    limits,
    review,
    risk,
    reversibility,
    compensation,
    target,
    identity,
    countedAs,
    terms,
  }
}

function hold(finding: Finding, reasonCode: ReasonCode, ...factors: string[]): Finding {
  return {
    rule: finding.rule,
    verdict: 'pending_approval',
    reasonCode: finding.verdict === 'pending_approval' ? finding.reasonCode : reasonCode,
    factors: [...finding.factors, ...factors],
    cleaned: null,
  }
}

function conclude(
  { policy, masks, quarantined, terms, charges, caps, evidence }: Context,
  finding: Finding,
): Ruling {
  const { rule, verdict, reasonCode, factors, cleaned } = finding
  const source = rule.index === null ? 'default verdict (no rule matched)' : `rule "${rule.label}"`
  const because = `policy "${policy.name}", ${source}${factors.length ? `: ${factors.join(' and ')}` : ''}${nearMiss(finding)}`
  const ruling = {
    policy,
    masks,
    quarantined,
    terms,
    charges,
    caps,
    evidence,
    verdict,
    shadowed: null,
    rule,
    reasonCode,
    because,
    factors,
    cleaned,
  }
  if (!policy.shadowMode || letsRun(verdict)) return ruling
  const would = `[shadow] would ${verdict === 'pending_approval' ? 'hold' : verdict}: ${because}`
  return { ...ruling, verdict: 'audit', shadowed: verdict, because: would }
}

function nearMiss({ verdict, passedOver }: Finding): string {
  if (!passedOver || letsRun(verdict)) return ''
  const { rule, readings } = passedOver
  const index = readings.findIndex(({ truth }) => truth === 'unclear')
  const [clause, reading] = [rule.clauses[index], readings[index]]
  return clause && reading ? `; "${rule.label}" was passed over, as ${doubtOf(clause, reading)}` : ''
}
