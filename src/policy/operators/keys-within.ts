import { isJsonObject } from '../../protocol/json.js'
import { needs, type Operator, TRUE, WRONG_TYPE } from './operator.js'

export const keysWithin: Operator = {
  phrases: ['has only the keys', 'has a key outside'],
  compile(operand) {
    const isList = Array.isArray(operand) && operand.every((key) => typeof key === 'string')
    const listed = new Set(isList ? operand : needs('a list of keys'))
    return (value) => {
      if (!isJsonObject(value)) return WRONG_TYPE
      return Object.keys(value).every((key) => listed.has(key))
        ? TRUE
        : { truth: false, found: { what: 'Unlisted key' } }
    }
  },
}
