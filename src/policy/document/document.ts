// The policy as an admin writes it. Every message here says what to write instead.
import { closest, distance } from 'fastest-levenshtein'
import { z } from 'zod'
import { reversibility, risk } from '../../protocol/approval.js'
import { verdict as knownVerdict } from '../../protocol/call.js'
import { DURATION_PATTERN, durationSeconds } from '../../protocol/duration.js'
import { slackChannelId } from '../../protocol/fields.js'
import { type Json, parseJson } from '../../protocol/json.js'
import { shorten } from '../../protocol/text.js'
import { compileTest, OPERATORS } from '../clause.js'
import { parsePath } from '../path.js'

export const MAX_RULES = 5000

function suggest(typed: string, known: readonly string[]): string {
  const word = shorten(typed, 60)
  const nearest = known.find((name) => name.startsWith(`${word}_`)) ?? closest(word.toLowerCase(), known)
  const isNear = nearest.startsWith(word) || distance(word.toLowerCase(), nearest) <= nearest.length / 2
  return isNear ? `did you mean "${nearest}"?` : `use one of ${known.join(', ')}`
}

/** An object that refuses unknown fields. The issue's message has one line for each of them. */
function fields<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === 'unrecognized_keys'
        ? issue.keys.map((key) => `unknown field; ${suggest(key, Object.keys(shape))}`).join('\n')
        : 'must be a mapping of fields',
  })
}

function oneOf<const Values extends readonly string[]>(values: Values) {
  return z.enum(values, {
    error: ({ input }) => {
      if (typeof input !== 'string') return `must be one of ${values.join(', ')}`
      return `"${shorten(input, 60)}" is not supported; ${suggest(input, values)}`
    },
  })
}

/** Turns what `attempt` throws into an issue. */
function report(context: z.RefinementCtx, path: PropertyKey[], attempt: () => void): void {
  try {
    attempt()
  } catch (error) {
    context.addIssue({ code: 'custom', path, message: (error as Error).message })
  }
}

const verdict = oneOf(knownVerdict.options)
const glob = z.string().min(1, 'is empty; leave it out to match anything').max(200)
const path = z.string().superRefine((text, context) => report(context, [], () => parsePath(text)))

const DURATION = 'must be a duration such as 90s, 15m, 1h or 7d'
const anyDuration = z
  .string(DURATION)
  .regex(DURATION_PATTERN, DURATION)
  .refine((text) => !(durationSeconds(text) > durationSeconds('3650d')), 'must be at most 3650d')
const duration = anyDuration.refine((text) => durationSeconds(text) !== 0, 'must be longer than zero')

const approvers = z
  .array(
    z
      .string()
      .regex(
        /^(?:[UWS][A-Z0-9]{1,30}|admins|members|keys|callback|key:.{1,100})$/,
        'must be a Slack user id (U…), a user-group id (S…), admins, members, keys, key:<name> or callback',
      ),
  )
  .min(1, 'is empty, so nobody could approve; name someone, or use the verdict deny')
  .max(100)

const review = fields({
  approvers,
  min_approvals: z.int().min(1).max(20),
  allow_self_approval: z.boolean(),
  expires_in: z.union([duration, z.literal('never')], `${DURATION}, or never`),
  use_within: duration,
  reject_cooldown: anyDuration,
  max_pending: z.int().min(1),
  channel: slackChannelId,
  remind_after: duration,
  escalate: fields({ after: duration, channel: slackChannelId.optional(), approvers: approvers.optional() }),
}).partial()

const clause = fields({
  path,
  op: oneOf(OPERATORS),
  value: (z.unknown() as z.ZodType<Json>).optional(),
  not: z.boolean().optional(),
  required: z.boolean().optional(),
}).superRefine(({ op, value }, context) => report(context, ['value'], () => compileTest(op, value)))

const argsMatch = fields({ clauses: z.array(clause).max(100) })

const argsMatchJson = z
  .string()
  .transform((text, context) => {
    let parsed: Json = null
    report(context, [], () => {
      parsed = parseJson(text, 'the string')
    })
    return parsed as unknown
  })
  .pipe(argsMatch)

export const ruleDocument = fields({
  label: z.string().min(1).max(200).optional(),
  priority: z.int().optional(),
  tool_name_glob: glob.optional(),
  skill_name_glob: glob.optional(),
  agent_glob: glob.optional(),
  args_match: argsMatch.optional(),
  args_match_json: argsMatchJson.optional(),
  verdict,
  limit: fields({ calls: z.int().min(1), per: duration }).optional(),
  risk: oneOf(risk.options).optional(),
  reversibility: oneOf(reversibility.options).optional(),
  compensation: z.string().min(1).max(1000).optional(),
  target: path.optional(),
  redact: z.array(path).max(100).optional(),
  review: review.optional(),
})
  .refine((rule) => !(rule.args_match && rule.args_match_json), {
    path: ['args_match'],
    message: 'stands beside args_match_json; keep one of the two',
  })
  .refine((rule) => !(rule.limit && (rule.verdict === 'deny' || rule.verdict === 'pending_approval')), {
    path: ['limit'],
    message: 'counts calls that run; remove it, or use the verdict allow, audit or notify',
  })

export const policyDocument = fields({
  $schema: z.string().optional(),
  name: z.string().min(1).max(200).optional(),
  default_verdict: verdict.optional(),
  shadow_mode: z.boolean().optional(),
  quarantined_skills: z.array(glob).max(1000).optional(),
  redact_keys: z.array(z.string().min(1).max(200)).max(100).optional(),
  review: review.optional(),
  rules: z.array(ruleDocument).optional(),
}).superRefine((policy, context) => {
  const check = (own: ReviewDocument | undefined, at: PropertyKey[]): void => {
    const { min_approvals: needed = 1, approvers, escalate, expires_in = '1h' } = { ...policy.review, ...own }
    if (!own || !approvers) return
    const escalatesInTime = escalate && !(durationSeconds(escalate.after) >= durationSeconds(expires_in))
    const people = countPeople([...approvers, ...((escalatesInTime && escalate.approvers) || [])])
    if (needed === 1 || people >= needed) return
    const message = `needs ${needed} people, but approvers names ${people}; add approvers or lower it`
    context.addIssue({ code: 'custom', path: [...at, 'review', 'min_approvals'], message })
  }
  check(policy.review, [])
  for (const [index, { review }] of (policy.rules ?? []).entries()) check(review, ['rules', index])
})

function countPeople(approvers: string[]): number {
  const isGroup = (approver: string): boolean => /^(?:S|admins$|members$|keys$)/.test(approver)
  if (approvers.some(isGroup)) return Number.POSITIVE_INFINITY
  return new Set(approvers.filter((approver) => approver !== 'callback')).size
}

export type PolicyDocument = z.infer<typeof policyDocument>
export type RuleDocument = z.infer<typeof ruleDocument>
export type ReviewDocument = z.infer<typeof review>
