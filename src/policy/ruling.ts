// What a policy says about one call. Pure: the gate, `explain`, `test` and `replay` all rule here.
import type { Verdict } from '../protocol/call.js'
import type { JsonObject } from '../protocol/json.js'
import type { Truth } from './clause.js'
import type { Policy, Rule } from './compile.js'
import { formatPath } from './path.js'

export interface PolicyCall {
  agent: string
  toolName: string
  skillName: string | null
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

export interface Ruling {
  /** What to do, shadow mode included. */
  verdict: Verdict
  /** What shadow mode turned into `audit`. */
  shadowed: 'deny' | 'pending_approval' | null
  rule: Rule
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

export const letsRun = (verdict: Verdict): boolean => verdict !== 'deny' && verdict !== 'pending_approval'

/** `onTrial` hears of each rule that was tried, in order. */
export function ruleOn(policy: Policy, call: PolicyCall, onTrial?: (trial: Trial) => void): Ruling {
  const finding = findRule(policy, call, onTrial)
  const quarantined = call.skillName !== null && policy.isQuarantined(call.skillName)
  const terms = finding.rule.terms + (quarantined ? ':quarantined' : '')
  if (!quarantined || finding.verdict === 'deny') return conclude(policy, finding, terms)
  return conclude(policy, hold(finding, 'quarantined_skill', 'its skill is quarantined'), terms)
}

/** The limit that this ruling counts against, if any. */
export function limitOf(ruling: Ruling): Rule['limit'] {
  return letsRun(ruling.verdict) && !ruling.shadowed ? ruling.rule.limit : null
}

/** The ruling for the same call once its agent has used up the rule's `limit`. */
export function pastLimit(policy: Policy, ruling: Ruling): Ruling {
  const factor = `the agent is past the limit of ${ruling.rule.limit?.description}`
  return conclude(policy, hold(ruling, 'limit_exceeded', factor), ruling.terms)
}

/** Whether an approval made under `terms` is still good. */
export function termsStand(terms: string, ruling: Ruling): boolean {
  return terms === ruling.terms && ruling.verdict !== 'deny'
}

function findRule(policy: Policy, call: PolicyCall, onTrial?: (trial: Trial) => void): Finding {
  // A hold rule with an unclear clause holds, unless what would have come next denies.
  let unclearHold: Finding | undefined
  let passedOver: Trial | undefined
  let next = findingOf(policy.fallback, [])
  for (const rule of policy.forTool(call.toolName).rules) {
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
  if (!rule.matchesSkill(call.skillName ?? ''))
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
  return { rule, verdict: rule.verdict, reasonCode, factors }
}

function hold(finding: Finding, reasonCode: ReasonCode, factor: string): Finding {
  return {
    rule: finding.rule,
    verdict: 'pending_approval',
    reasonCode: finding.verdict === 'pending_approval' ? finding.reasonCode : reasonCode,
    factors: [...finding.factors, factor],
  }
}

function conclude(policy: Policy, finding: Finding, terms: string): Ruling {
  const { rule, verdict, reasonCode, factors } = finding
  const source = rule.index === null ? 'default verdict (no rule matched)' : `rule "${rule.label}"`
  const because = `policy "${policy.name}", ${source}${factors.length ? `: ${factors.join(' and ')}` : ''}${nearMiss(finding)}`
  if (!policy.shadowMode || (verdict !== 'deny' && verdict !== 'pending_approval')) {
    return { verdict, shadowed: null, rule, reasonCode, because, factors, terms }
  }
  const would = `[shadow] would ${verdict === 'deny' ? 'deny' : 'hold'}: ${because}`
  return { verdict: 'audit', shadowed: verdict, rule, reasonCode, because: would, factors, terms }
}

function nearMiss({ verdict, passedOver }: Finding): string {
  const clause = passedOver?.rule.clauses[passedOver.truths.indexOf('unclear')]
  if (!passedOver || !clause || letsRun(verdict)) return ''
  return `; "${passedOver.rule.label}" was passed over, as ${formatPath(clause.path)} is missing or of the wrong type`
}
