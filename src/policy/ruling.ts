// What a policy says about one call. Pure: the gate, `explain`, `test` and `replay` all rule here.
import type { BoundFields, Verdict } from '../protocol/call.js'
import type { JsonObject } from '../protocol/json.js'
import type { Truth } from './clause.js'
import type { Limit, Policy, Review, Rule, RuleDetails } from './compile.js'
import { formatPath } from './path.js'
import type { Masks } from './secrets/mask.js'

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

/** Plain data, so that it can pass between threads. */
export interface Ruling {
  policy: Pick<Policy, 'name' | 'shadowMode'>
  /** What to do, shadow mode included. */
  verdict: Verdict
  /** What shadow mode turned into `audit`. */
  shadowed: Verdict | null
  rule: RuleDetails
  masks: Masks
  reasonCode: ReasonCode
  /** The policy, the rule and its clauses, in words. */
  because: string
  factors: string[]
  /** An approval stands while the policy gives its call these same terms. */
  terms: string
}

export interface Trial {
  rule: Rule
  /** The matcher that ruled it out before any clause was read. */
  missed: 'skill_name_glob' | 'agent_glob' | null
  truths: Truth[]
  result: Truth
}

type Finding = Pick<Ruling, 'rule' | 'verdict' | 'reasonCode' | 'factors'> & {
  /** The first rule that would have let the call run, but for an unclear clause. */
  passedOver?: Trial
}

type Context = Pick<Ruling, 'policy' | 'masks' | 'terms'>

const CONSEQUENCE: Record<Verdict, 'runs' | 'waits' | 'refused'> = {
  allow: 'runs',
  audit: 'runs',
  notify: 'runs',
  pending_approval: 'waits',
  deny: 'refused',
}

export const letsRun = (verdict: Verdict): boolean => CONSEQUENCE[verdict] === 'runs'

/** Whether the call may not run as it is, whatever a reviewer says. */
export const refuses = (verdict: Verdict): boolean => CONSEQUENCE[verdict] === 'refused'

/** `onTrial` hears of each rule that was tried, in order. */
export function ruleOn(policy: Policy, call: PolicyCall, onTrial?: (trial: Trial) => void): Ruling {
  const { tool_name, skill_name } = call.bound
  const finding = findRule(policy, call, onTrial)
  const quarantined = skill_name !== null && policy.isQuarantined(skill_name)
  const context = {
    policy: { name: policy.name, shadowMode: policy.shadowMode },
    masks: policy.forTool(tool_name).masks,
    terms: withEscalation(finding.rule.terms + (quarantined ? ':quarantined' : ''), finding.rule.review),
  }
  if (!quarantined || refuses(finding.verdict)) return conclude(context, finding)
  return conclude(context, hold(finding, 'quarantined_skill', 'its skill is quarantined'))
}

/** The limit that this ruling counts against, if any. */
export function limitOf(ruling: Ruling): Limit | null {
  return letsRun(ruling.verdict) && !ruling.shadowed ? ruling.rule.limit : null
}

/** The ruling for the same call once its agent has used up the rule's `limit`. */
export function pastLimit<Known extends Ruling>(ruling: Known): Known {
  const factor = `the agent is past the limit of ${ruling.rule.limit?.description}`
  return { ...ruling, ...conclude(ruling, hold(ruling, 'limit_exceeded', factor)) }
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

function findRule(policy: Policy, call: PolicyCall, onTrial?: (trial: Trial) => void): Finding {
  // A hold rule with an unclear clause holds, unless what would have come next denies.
  let unclearHold: Finding | undefined
  let passedOver: Trial | undefined
  let next = findingOf(policy.fallback, [])
  for (const rule of policy.forTool(call.bound.tool_name).rules) {
    const trial = tryRule(rule, call)
    onTrial?.(trial)
    if (trial.result === false) continue
    if (trial.result === 'unclear' && letsRun(rule.verdict)) {
      passedOver ??= trial
      continue
    }
    if (trial.result === true || rule.verdict === 'deny') {
      next = findingOf(rule, trial.truths)
      break
    }
    unclearHold ??= findingOf(rule, trial.truths)
  }
  if (!unclearHold) return { ...next, passedOver }
  if (next.verdict !== 'deny') return unclearHold
  return { ...next, reasonCode: 'unclear_clause', factors: [...unclearHold.factors, ...next.factors] }
}

function tryRule(rule: Rule, call: PolicyCall): Trial {
  if (!rule.matchesSkill(call.bound.skill_name ?? ''))
    return { rule, missed: 'skill_name_glob', truths: [], result: false }
  if (!rule.matchesAgent(call.agent)) return { rule, missed: 'agent_glob', truths: [], result: false }
  const truths = rule.clauses.map((clause) => clause.test(call.args))
  const result = !truths.includes(false) && (truths.includes('unclear') ? 'unclear' : true)
  return { rule, missed: null, truths, result }
}

function findingOf(rule: Rule, truths: Truth[]): Finding {
  const factors = rule.clauses.map(({ path, description }, index) =>
    truths[index] === 'unclear'
      ? `${formatPath(path)} is missing or of the wrong type, so it is unclear whether ${description}`
      : description,
  )
  let reasonCode: ReasonCode = rule.index === null ? 'default_verdict' : 'rule_matched'
  if (rule.verdict === 'deny') reasonCode = 'policy_denied'
  if (truths.includes('unclear')) reasonCode = 'unclear_clause'
  return { rule: detailsOf(rule), verdict: rule.verdict, reasonCode, factors }
}

function detailsOf(rule: Rule): RuleDetails {
  const { matchesTool, matchesSkill, matchesAgent, clauses, redact, priority, ...details } = rule
  return details
}

function hold(finding: Finding, reasonCode: ReasonCode, factor: string): Finding {
  return {
    rule: finding.rule,
    verdict: 'pending_approval',
    reasonCode: finding.verdict === 'pending_approval' ? finding.reasonCode : reasonCode,
    factors: [...finding.factors, factor],
  }
}

function conclude({ policy, masks, terms }: Context, finding: Finding): Ruling {
  const { rule, verdict, reasonCode, factors } = finding
  const source = rule.index === null ? 'default verdict (no rule matched)' : `rule "${rule.label}"`
  const because = `policy "${policy.name}", ${source}${factors.length ? `: ${factors.join(' and ')}` : ''}${nearMiss(finding)}`
  const ruling = { policy, masks, terms, verdict, shadowed: null, rule, reasonCode, because, factors }
  if (!policy.shadowMode || letsRun(verdict)) return ruling
  const would = `[shadow] would ${verdict === 'pending_approval' ? 'hold' : verdict}: ${because}`
  return { ...ruling, verdict: 'audit', shadowed: verdict, because: would }
}

function nearMiss({ verdict, passedOver }: Finding): string {
  const clause = passedOver?.rule.clauses[passedOver.truths.indexOf('unclear')]
  if (!passedOver || !clause || letsRun(verdict)) return ''
  return `; "${passedOver.rule.label}" was passed over, as ${formatPath(clause.path)} is missing or of the wrong type`
}
