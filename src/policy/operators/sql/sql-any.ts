import { FALSE, type Operator, onStrings } from '../operator.js'
import { HAS_DO_BLOCK, kindEntries, postgres, readStatements } from './statements.js'

export const sqlAny: Operator = {
  phrases: ['has a statement of the kinds', 'has no statement of the kinds'],
  load: postgres.load,
  compile(operand) {
    const listed = kindEntries(operand)
    return onStrings((sql, once) => {
      const statements = once(readStatements, sql)
      if ('truth' in statements) return statements
      const present = listed.filter((kind) => statements.kinds.has(kind))
      if (present.length) return { truth: true, found: { what: `Listed statement (${present.join(', ')})` } }
      if (statements.otherReading) return statements.otherReading
      return statements.hasDoBlock ? HAS_DO_BLOCK : FALSE
    })
  },
}
