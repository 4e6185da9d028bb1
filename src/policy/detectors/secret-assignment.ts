import { type Detector, matchesOf, PLAIN_WORD, spanOf } from './detector.js'

const NAME =
  /passw(?:or)?d|secret|token|(?:api|private|secret|secret[_-]?access)[_-]?key|authorization|cookie/
const QUOTE = /\\{0,3}["']/.source
// After `NAME= ` a shell reads a command, so a space may follow the sign only if one comes before it.
const SIGN = `=|[ \\t]{1,20}=[ \\t]{0,20}|(?:${QUOTE})? ?:[ \\t]{0,20}`
const SCHEME = /(?<!=["']?)(?:basic|bearer|token) /.source
const ASSIGNMENT = new RegExp(
  `(?:${NAME.source})(${SIGN})(${QUOTE})?(${SCHEME})?(?![={[])(${PLAIN_WORD.source})`,
  'gi',
)

export const secretAssignment: Detector = (text) =>
  matchesOf(ASSIGNMENT, text)
    .filter(([, sign, quote, scheme, value = '']) => {
      if (/^\$[A-Z_]+$/.test(value)) return false
      // Prose and code also put a word after "password:" or "token =", but seldom one like this.
      return sign === '=' || quote || (value.length >= 8 && (scheme || /\d/.test(value)))
    })
    .map(spanOf)
