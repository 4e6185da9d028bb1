import { LRUCache } from 'lru-cache'
import { z } from 'zod'
import type { Reversibility, Risk } from '../protocol/approval.js'
import type { Verdict } from '../protocol/call.js'
import { durationSeconds } from '../protocol/duration.js'
import { sha256 } from '../protocol/ids.js'
import { type Clause, compileClause } from './clause.js'
import type { PolicyDocument, ReviewDocument, RuleDocument } from './document/document.js'
import { compileGlob, type Glob } from './glob.js'
import { type Path, parsePath } from './path.js'
import type { Masks } from './secrets/mask.js'

const DEFAULT_REDACT_KEYS = ['password', 'secret', 'token', 'api_key', 'authorization']

/** How a hold is reviewed, with every default filled in. Each approval stores one. */
export const review = z.object({
  approvers: z.array(z.string()),
  minApprovals: z.int(),
  allowSelfApproval: z.boolean(),
  expiresInSeconds: z.int().nullable(),
  useWithinSeconds: z.int(),
  rejectCooldownSeconds: z.int(),
  maxPending: z.int(),
  channel: z.string().nullable(),
  remindAfterSeconds: z.int().nullable(),
  escalate: z
    .object({ afterSeconds: z.int(), channel: z.string().nullable(), approvers: z.array(z.string()) })
    .nullable(),
})
export type Review = z.infer<typeof review>

export interface Limit {
  calls: number
  perSeconds: number
  description: string
}

/** What a rule says about the calls that it matches. It is plain data, so a ruling can pass between threads. */
export interface RuleDetails {
  /** Its index in the file; null for the default verdict, which acts as a last rule that matches all. */
  index: number | null
  label: string
  verdict: Verdict
  limit: Limit | null
  review: Review
  risk: Risk | null
  reversibility: Reversibility | null
  compensation: string | null
  target: Path | null
  /** A hash of the matchers. `limit` counts under it, so a new label or position resets nothing. */
  identity: string
  /** A hash of all that an approval under this rule depends on, quarantine and escalation aside. */
  terms: string
}

export interface Rule extends RuleDetails {
  priority: number
  matchesTool: Glob
  matchesSkill: Glob
  matchesAgent: Glob
  clauses: Clause[]
  redact: Path[]
}

export interface Policy {
  name: string
  shadowMode: boolean
  /** In the order that they are tried. */
  rules: Rule[]
  fallback: Rule
  isQuarantined: (skillName: string) => boolean
  /** The rules that could match a tool, and the masks that they put on its arguments. */
  forTool: (toolName: string) => { rules: Rule[]; masks: Masks }
}

export function compilePolicy(document: PolicyDocument): Policy {
  const rules = (document.rules ?? []).map((rule, index) => compileRule(rule, index, document.review))
  return assemblePolicy(document, rules)
}

/** `inFileOrder` are the document's rules, already compiled. */
export function assemblePolicy(document: Omit<PolicyDocument, 'rules'>, inFileOrder: Rule[]): Policy {
  const rules = inFileOrder.toSorted((a, b) => a.priority - b.priority)
  const verdict = document.default_verdict ?? 'pending_approval'
  const quarantined = (document.quarantined_skills ?? []).map((glob) => compileGlob(glob))
  const keys = (document.redact_keys ?? DEFAULT_REDACT_KEYS).map((key) => key.toLowerCase())
  const byTool = new LRUCache<string, ReturnType<Policy['forTool']>>({
    max: 1000,
    memoMethod: (toolName) => {
      const matching = rules.filter((rule) => rule.matchesTool(toolName))
      return { rules: matching, masks: { keys, paths: matching.flatMap((rule) => rule.redact) } }
    },
  })
  return {
    name: document.name ?? 'unnamed',
    shadowMode: document.shadow_mode ?? false,
    rules,
    fallback: compileRule({ label: 'default verdict', verdict }, null, document.review),
    isQuarantined: (skillName) => quarantined.some((matches) => matches(skillName)),
    forTool: (toolName) => byTool.memo(toolName),
  }
}

export function compileRule(
  rule: RuleDocument,
  index: number | null,
  defaults: ReviewDocument | undefined,
): Rule {
  const clauses = ((rule.args_match ?? rule.args_match_json)?.clauses ?? []).map(compileClause)
  const review = compileReview({ ...defaults, ...rule.review })
  const limit = rule.limit && {
    calls: rule.limit.calls,
    perSeconds: durationSeconds(rule.limit.per),
    description: `${rule.limit.calls} per ${rule.limit.per}`,
  }
  const globs = [rule.tool_name_glob, rule.skill_name_glob, rule.agent_glob].map((glob) => glob ?? '*')
  const identity = sha256(JSON.stringify([index === null, globs, clauses.map((c) => c.identity).sort()]))
  const who = [[...review.approvers].sort(), review.minApprovals, review.allowSelfApproval]
  return {
    index,
    priority: rule.priority ?? 0,
    label: rule.label ?? `rule ${Number(index) + 1}`,
    verdict: rule.verdict,
    matchesTool: compileGlob(rule.tool_name_glob),
    matchesSkill: compileGlob(rule.skill_name_glob),
    matchesAgent: compileGlob(rule.agent_glob),
    clauses,
    limit: limit ?? null,
    review,
    risk: rule.risk ?? null,
    reversibility: rule.reversibility ?? null,
    compensation: rule.compensation ?? null,
    target: rule.target ? parsePath(rule.target) : null,
    redact: (rule.redact ?? []).map(parsePath),
    identity,
    terms: sha256(JSON.stringify([identity, rule.verdict, limit?.calls, limit?.perSeconds, who])),
  }
}

function compileReview(review: ReviewDocument): Review {
  const { expires_in = '1h', remind_after, escalate } = review
  return {
    approvers: [...new Set(review.approvers ?? ['admins', 'keys', 'callback'])],
    minApprovals: review.min_approvals ?? 1,
    allowSelfApproval: review.allow_self_approval ?? false,
    expiresInSeconds: expires_in === 'never' ? null : durationSeconds(expires_in),
    useWithinSeconds: durationSeconds(review.use_within ?? '15m'),
    rejectCooldownSeconds: durationSeconds(review.reject_cooldown ?? '5m'),
    maxPending: review.max_pending ?? 100,
    channel: review.channel ?? null,
    remindAfterSeconds: remind_after ? durationSeconds(remind_after) : null,
    escalate: escalate
      ? {
          afterSeconds: durationSeconds(escalate.after),
          channel: escalate.channel ?? null,
          approvers: escalate.approvers ?? [],
        }
      : null,
  }
}
