import { type ScalarTag, stringify } from 'yaml'
import { ExactNumber, type Json } from '../protocol/json.js'
import { visibleLines } from '../protocol/text.js'
import { stringifyExact } from './load.js'

const exactNumber: ScalarTag = {
  tag: 'tag:yaml.org,2002:float',
  default: true,
  identify: (value) => value instanceof ExactNumber,
  resolve: (literal) => new ExactNumber(literal),
  stringify: ({ value }) => String(value),
}

/**
 * YAML that loads as the same policy, long numbers included. If it has invisible characters its strings
 * are double-quoted, where `\uXXXX` reads back as the same character.
 */
export function toYaml(policy: Json): string {
  const json = stringifyExact(policy)
  const quoted = { defaultStringType: 'QUOTE_DOUBLE', defaultKeyType: 'QUOTE_DOUBLE' } as const
  const style = visibleLines(json) === json ? {} : quoted
  return visibleLines(stringify(policy, { customTags: [exactNumber], lineWidth: 0, ...style }))
}
