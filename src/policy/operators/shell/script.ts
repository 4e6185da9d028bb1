// Reads a shell script into its commands, wherever they stand.
import type { SyntaxNode } from 'unbash'
import type { Json } from '../../../protocol/json.js'
import { entriesOf, lazily, type Once, type Reading, unclear, WRONG_TYPE } from '../operator.js'
import { effectOfBuiltin, effectOfSyntax } from './effects.js'
import { literal, readWord, type Word } from './word.js'

export const bash = lazily(() => import('unbash'))

const MAX_LENGTH = 131_072
const MAX_DEPTH = 100
const MAX_OPEN_PARENTHESES = 32
/** The parser can scan the rest of the script again at each opening bracket, so this bounds their product. */
const MAX_SCANNED = 4_000_000

export interface Command {
  words: Word[]
  /** As it was written. */
  source: string
}

export interface Script {
  commands: Command[]
  /** False for each file written, variable set or function defined; unclear where that cannot be told. */
  effects: Reading[]
}

const UNPARSED = unclear('does not parse as a shell script')
const TOO_LARGE = unclear('is too large or too deeply nested to read as a shell script')

function isTooLarge(text: string): boolean {
  if (text.length > MAX_LENGTH || text.split(/[([{`]/).length * text.length > MAX_SCANNED) return true
  let open = 0
  return (text.match(/[()]/g) ?? []).some((parenthesis) => {
    open = parenthesis === '(' ? open + 1 : Math.max(0, open - 1)
    return open > MAX_OPEN_PARENTHESES
  })
}

export function parseScript(text: string): Script | Reading {
  if (isTooLarge(text)) return TOO_LARGE
  if (text.includes('\0')) return UNPARSED
  const { parse, forEachChild } = bash.get()
  const script: Script = { commands: [], effects: [] }
  let failure: Reading | undefined

  function visit(node: SyntaxNode, outerSource: string, depth: number): void {
    if (depth > MAX_DEPTH) failure = TOO_LARGE
    if (isBroken(node)) failure = UNPARSED
    if (failure) return
    const source = (node.type === 'Script' && node.source) || outerSource
    const words = wordsOf(node)
    const written = words ? source.slice(node.pos, node.end) : ''
    if (words) script.commands.push({ words, source: written })
    const effect = words ? effectOfBuiltin(words, written) : effectOfSyntax(node)
    if (effect) script.effects.push(effect)
    forEachChild(node, (child) => visit(child, source, depth + 1))
  }
  visit(parse(text), text, 0)
  return failure ?? script
}

function isBroken(node: SyntaxNode): boolean {
  if (node.type === 'Script') return Boolean(node.errors?.length)
  return (node.type === 'CommandExpansion' || node.type === 'ProcessSubstitution') && !node.script
}

function wordsOf(node: SyntaxNode): Word[] | undefined {
  if (node.type === 'TestCommand') return [literal('[[')]
  if (node.type !== 'Command' || !node.name) return undefined
  return [node.name, ...node.args].map((word) => (word.type === 'Word' ? readWord(word) : literal(word.text)))
}

/** Reads an argument: a script, the words of one command, or the words that hand a script to a shell. */
export function readScript(value: Json, once: Once): Script | Reading {
  if (typeof value === 'string') return once(parseScript, value)
  if (!Array.isArray(value) || value.length === 0 || !value.every((word) => typeof word === 'string'))
    return WRONG_TYPE
  const [shell = '', flag = '', script = '-'] = value
  if (/^(?:(?:\/usr)?\/bin\/)?(?:ba|z)?sh$/.test(shell) && /^-l?c$/.test(flag) && !/^[-+]/.test(script)) {
    return once(parseScript, script)
  }
  return { commands: [{ words: value.map(literal), source: value.join(' ') }], effects: [] }
}

/** The words of each listed command. */
export function commandEntries(operand: Json | undefined): string[][] {
  return entriesOf(
    operand,
    'commands such as ls or git status (plain words, without quotes or operators)',
    (entry) => (/^\s*$|[;&|<>()`'"\\]/.test(entry) ? undefined : entry.trim().split(/\s+/)),
  )
}
