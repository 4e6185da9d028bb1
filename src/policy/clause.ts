import { BlockList, isIP } from 'node:net'
import { RE2JS } from 're2js'
import { compareNumbers, isNumber, type Json, type JsonObject, normalize } from '../protocol/json.js'
import { shorten } from '../protocol/text.js'
import { formatPath, MISSHAPEN, MISSING, type Path, parsePath, valueAt } from './path.js'

export const OPERATORS = ['eq', 'contains', 'regex', 'in', 'cidr_match', 'gt', 'lt', 'exists'] as const
type Operator = (typeof OPERATORS)[number]

export interface ClauseSource {
  path: string
  op: Operator
  value?: Json
  not?: boolean
  required?: boolean
}

export type Truth = boolean | 'unclear'

export interface Clause {
  source: ClauseSource
  path: Path
  /** The clause in words. It never quotes the call's own values. */
  description: string
  /** Equal for clauses that mean the same, however they were written. */
  identity: string
  test: (args: JsonObject) => Truth
}

type Test = (value: Json) => Truth

const PHRASES: Record<Operator, [plain: string, negated: string]> = {
  eq: ['is', 'is not'],
  contains: ['contains', 'does not contain'],
  regex: ['matches', 'does not match'],
  in: ['is one of', 'is not one of'],
  cidr_match: ['is within', 'is not within'],
  gt: ['is greater than', 'is not greater than'],
  lt: ['is less than', 'is not less than'],
  exists: ['exists', 'does not exist'],
}

export function compileClause(source: ClauseSource): Clause {
  const { op, value, not = false, required = false } = source
  const path = parsePath(source.path)
  const testValue = compileTest(op, value)
  const operand = op === 'exists' ? '' : normalize(value ?? null)
  return {
    source,
    path,
    description: `${formatPath(path)} ${PHRASES[op][not ? 1 : 0]} ${shorten(operand, 200)}`.trimEnd(),
    identity: JSON.stringify([path, op, operand, not, required]),
    test: (args) => {
      const found = valueAt(args, path)
      if (op === 'exists') return (found !== MISSING && found !== MISSHAPEN) !== not
      if (found === MISSHAPEN) return 'unclear'
      if (found === MISSING) return not || required ? 'unclear' : false
      const truth = testValue(found)
      return truth === 'unclear' ? truth : truth !== not
    },
  }
}

/** Throws, with the fix, when `operand` does not suit `op`. */
export function compileTest(op: Operator, operand: Json | undefined): Test {
  const needs = (what: string): never => {
    throw new TypeError(`${op} needs ${what}`)
  }
  const string = (): string => (typeof operand === 'string' ? operand : needs('a string; put it in quotes'))
  switch (op) {
    case 'eq':
      return isAmong([operand === undefined ? needs('a value') : operand])
    case 'in':
      return isAmong(
        Array.isArray(operand) && operand.length ? operand : needs('a list of one or more values'),
      )
    case 'contains': {
      const part = string()
      return onStrings((value) => value.includes(part))
    }
    case 'regex': {
      const pattern = RE2JS.compile(string())
      return onStrings((value) => pattern.test(value))
    }
    case 'cidr_match':
      return onStrings(isWithin(string()) ?? needs('a range such as 10.0.0.0/8 or fd00::/8'))
    case 'gt':
    case 'lt': {
      const bound = isNumber(operand) ? operand : needs('a number, without quotes')
      const wanted = op === 'gt' ? 1 : -1
      return (value) => (isNumber(value) ? compareNumbers(value, bound) === wanted : 'unclear')
    }
    case 'exists':
      return operand === undefined || operand === true
        ? () => true
        : needs('no value; negate it with not: true')
  }
}

const onStrings =
  (test: (value: string) => Truth): Test =>
  (value) =>
    typeof value === 'string' ? test(value) : 'unclear'

function typeOf(value: Json): string {
  if (value === null) return 'null'
  if (isNumber(value)) return 'number'
  return Array.isArray(value) ? 'list' : typeof value
}

function isAmong(members: Json[]): Test {
  const types = new Set(members.map(typeOf))
  const texts = new Set(members.map(normalize))
  const numbers = members.filter(isNumber)
  return (value) => {
    if (!types.has(typeOf(value))) return 'unclear'
    // One exact number has many spellings, so numbers are compared by value.
    if (isNumber(value)) return numbers.some((number) => compareNumbers(number, value) === 0)
    return texts.has(normalize(value))
  }
}

function familyOf(address: string): 'ipv4' | 'ipv6' | undefined {
  if (address.includes('%')) return undefined
  return ({ 4: 'ipv4', 6: 'ipv6' } as const)[isIP(address)]
}

function isWithin(cidr: string): ((address: string) => Truth) | undefined {
  const [, network = '', bits] = /^([^/]+)\/(\d{1,3})$/.exec(cidr) ?? []
  const family = familyOf(network)
  if (!family || Number(bits) > (family === 'ipv4' ? 32 : 128)) return undefined
  const range = new BlockList()
  range.addSubnet(network, Number(bits), family)
  return (address) => {
    const addressFamily = familyOf(address)
    return addressFamily ? range.check(address, addressFamily) : 'unclear'
  }
}
