import type { Command } from '../../../shell/script.js'
import type { SideEffect } from '../../../shell/side-effects.js'
import type { Word } from '../../../shell/word.js'
import { combine, type Operator, type Reading, TRUE, type Truth, unclear } from '../operator.js'
import { bash, commandEntries, readScript } from './script.js'

function beginsWith(words: Word[], entry: string[]): Truth {
  for (const [index, wanted] of entry.entries()) {
    const word = words[index]
    if (word && word.kind !== 'literal') return 'unclear'
    if (word?.text !== wanted) return false
  }
  return true
}

function isListed({ words, source }: Command, entries: string[][]): Reading {
  const truths = entries.map((entry) => beginsWith(words, entry))
  if (truths.includes(true)) return TRUE
  const found = { what: 'Unlisted command', text: source }
  return truths.includes('unclear')
    ? unclear('has a command that comes from an expansion', found)
    : { truth: false, found }
}

const readSideEffect = (found: SideEffect): Reading =>
  found.what === 'Expansion'
    ? unclear('has an expansion that could run code', found)
    : { truth: false, found }

export const runsOnly: Operator = {
  phrases: ['runs only', 'runs more than'],
  load: bash.load,
  compile(operand) {
    const entries = commandEntries(operand)
    return (value, once) => {
      const script = readScript(value, once)
      if ('truth' in script) return script
      return combine(
        [
          ...script.commands.map((command) => isListed(command, entries)),
          ...script.sideEffects.map(readSideEffect),
        ],
        false,
      )
    }
  },
}
