// Where the values of a JSON text stand, without decoding them. That is enough to read a few values of a large
// message, or to change one and pass the rest on byte for byte.
import { Refusal } from './errors.js'

/** Room for any real message, and far from the depth at which a recursive reader runs out of stack. */
export const MAX_LEVELS = 256
const MAX_VALUES = 2_000_000
const LITERAL = /-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|true|false|null/y

export interface Outline {
  /** Its key in an object, or its index in a list. */
  key: string | number
  start: number
  end: number
  /** Where it ends with the blanks after it: at a comma or at its parent's closing bracket. */
  next: number
  /** The members of an object or a list, within the levels that were asked for. */
  members: Outline[] | undefined
}

export type JsonPath = (string | number)[]

/** Throws `invalid_request`, naming `what`, unless the text is JSON. What a string holds is not checked. */
export function outline(text: string, levels = MAX_LEVELS, what = 'the text'): Outline {
  return read(text, levels, what, false)
}

/** Like `outline`, but what lies below `MAX_LEVELS` is passed over unchecked. It is for text that permits nothing. */
export const outlineTop = (text: string, levels: number): Outline => read(text, levels, 'the text', true)

function read(text: string, levels: number, what: string, mayBeDeep: boolean): Outline {
  let at = 0
  let count = 0
  const refuse = (cause = 'is not valid JSON'): never => {
    throw new Refusal('invalid_request', `${what} ${cause}`)
  }

  function peek(): string | undefined {
    while (text[at] === ' ' || text[at] === '\n' || text[at] === '\r' || text[at] === '\t') at++
    return text[at]
  }

  function skipString(): void {
    for (let isEscaped = true; isEscaped; ) {
      at = text.indexOf('"', at + 1)
      if (at < 0) refuse()
      isEscaped = false
      for (let before = at - 1; text[before] === '\\'; before--) isEscaped = !isEscaped
    }
    at++
  }

  function readKey(): string {
    if (peek() !== '"') refuse()
    const start = at
    skipString()
    const key = text.slice(start + 1, at - 1)
    if (peek() !== ':') refuse()
    at++
    return key.includes('\\') ? String(decode(`"${key}"`, what)) : key
  }

  function skipNested(): undefined {
    let depth = 0
    do {
      const next = text[at] ?? refuse()
      if (next === '"') skipString()
      else at++
      if (next === '{' || next === '[') depth++
      if (next === '}' || next === ']') depth--
    } while (depth > 0)
  }

  function readMembers(level: number, close: string): Outline[] | undefined {
    if (level >= MAX_LEVELS && mayBeDeep) return skipNested()
    if (level >= MAX_LEVELS) refuse(`is nested too deeply: the limit is ${MAX_LEVELS} levels`)
    const members: Outline[] | undefined = level < levels ? [] : undefined
    at++
    for (let index = 0, more = peek() !== close; more; index++) {
      const member = readValue(level + 1, close === '}' ? readKey() : index)
      if (members?.push(member) && ++count > MAX_VALUES) refuse('has more than 2,000,000 values')
      more = text[at] === ','
      if (more) at++
    }
    if (text[at++] !== close) refuse()
    return members
  }

  function readValue(level: number, key: Outline['key']): Outline {
    const first = peek()
    const start = at
    const members = first === '{' || first === '[' ? readMembers(level, first === '{' ? '}' : ']') : undefined
    if (first === '"') skipString()
    else if (at === start) {
      LITERAL.lastIndex = at
      at = LITERAL.test(text) ? LITERAL.lastIndex : refuse()
    }
    const end = at
    peek()
    return { key, start, end, next: at, members }
  }

  const root = readValue(0, '')
  return at === text.length ? root : refuse()
}

export function decode(json: string, what = 'the text'): unknown {
  try {
    return JSON.parse(json)
  } catch {
    throw new Refusal('invalid_request', `${what} is not valid JSON`)
  }
}

export const sourceAt = (text: string, { start, end }: Outline): string => text.slice(start, end)

/** Every value at the path. There is more than one where a key is repeated. */
export function findAll(root: Outline, path: JsonPath): Outline[] {
  return path.reduce<Outline[]>(
    (found, step) => found.flatMap(({ members = [] }) => members.filter(({ key }) => key === step)),
    [root],
  )
}

export function repeatsKey({ members = [] }: Outline): boolean {
  const isObject = members.length > 1 && typeof members[0]?.key === 'string'
  return (
    (isObject && new Set(members.map(({ key }) => key)).size < members.length) || members.some(repeatsKey)
  )
}

/** Puts JSON text at a path, in every copy of a repeated key. No text removes the value, and the index -1 appends. */
export type Edit = [path: JsonPath, json: string | undefined]

/** Whatever no edit names keeps its bytes. */
export function applyEdits({ text, edits }: { text: string; edits: Edit[] }): string {
  function edited(value: Outline, own: Edit[]): string | undefined {
    const whole = own.find(([path]) => path.length === 0)
    if (whole) return whole[1]
    const { start, end, members = [] } = value
    const byStep = new Map<Outline['key'], Edit[]>()
    for (const [[step = '', ...rest], json] of own)
      byStep.set(step, [...(byStep.get(step) ?? []), [rest, json]])
    const texts = members.map((member, index) => {
      const from = (members[index - 1]?.next ?? start) + 1
      const inner = byStep.get(member.key)
      const json = inner ? edited(member, inner) : sourceAt(text, member)
      return json && text.slice(from, member.start) + json + text.slice(member.end, member.next)
    })
    for (const { key } of members) byStep.delete(key)
    for (const [step, inner] of byStep) {
      const json = edited(ABSENT, inner)
      texts.push(json && (typeof step === 'string' ? `${JSON.stringify(step)}:${json}` : json))
    }
    const joined = texts.filter(Boolean).join(',')
    return value.members && text[end - 1] === ']' ? `[${joined}]` : `{${joined}}`
  }
  const root = outlineTop(
    text,
    edits.reduce((levels, [path]) => Math.max(levels, path.length), 1),
  )
  return text.slice(0, root.start) + edited(root, edits) + text.slice(root.end)
}

const ABSENT: Outline = { key: '', start: 0, end: 0, next: 0, members: undefined }
