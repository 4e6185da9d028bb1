// Calls written by hand, to explain or to test a policy offline.
import { z } from 'zod'
import { argumentsOf, evaluateRequest, verdict } from '../../protocol/call.js'
import type { Policy } from '../compile.js'
import { checkSource } from '../document/load.js'
import { type Format, readSource } from '../document/source.js'
import { type PolicyCall, type Ruling, ruleOn } from '../ruling.js'

/** The body of an evaluation, plus the name of the agent, which a live call takes from its key. */
const writtenCall = evaluateRequest
  .extend({ agent: z.string().default('agent') })
  .transform((call, context): PolicyCall => {
    try {
      return {
        agent: call.agent,
        bound: {
          tool_name: call.tool_name,
          skill_name: call.skill_name ?? null,
          target: call.target ?? null,
          on_behalf_of: call.on_behalf_of ?? null,
        },
        args: argumentsOf(call),
      }
    } catch (error) {
      context.addIssue((error as Error).message)
      return z.NEVER
    }
  })

const cases = z
  .array(
    z.strictObject({
      name: z.string().optional(),
      call: writtenCall,
      expect: verdict,
      rule: z.string().optional(),
    }),
    'must be a list of cases, each with call and expect',
  )
  .min(1, 'has no cases')

interface CaseResult {
  name: string
  line: number
  passed: boolean
  expected: string
  ruling: Ruling
}

export function readCall(text: string, format: Format): PolicyCall {
  return checkSource(writtenCall, readSource(text, format))
}

/** Each case stands alone: no `limit` is used up, and no earlier approval exists. */
export function runCases(policy: Policy, text: string, format: Format): CaseResult[] {
  const source = readSource(text, format)
  return checkSource(cases, source).map(({ name, call, expect, rule }, index) => {
    const ruling = ruleOn(policy, call)
    return {
      name: name ?? call.bound.tool_name,
      line: source.problemAt([index], '').line,
      passed: ruling.verdict === expect && (rule === undefined || rule === ruling.rule.label),
      expected: rule === undefined ? expect : `${expect} by rule "${rule}"`,
      ruling,
    }
  })
}
