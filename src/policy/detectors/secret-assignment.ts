import { type Detector, matchesOf, PLAIN_WORD, type Span, spanOf } from './detector.js'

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

const CALL_OR_LOOKUP = /^[A-Za-z_][\w.]*(?:\(|\[["'])/
const SETTING = /^(?:self|this|process|os|settings|config|args|options|env)(?:\.[A-Za-z_]\w*)+,?$/
const IN_ARGUMENT_LIST = /(?:\(\s*|,\s+)\w*$/
const VARIABLE =
  /^(?:[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+|[A-Za-z_]{1,3}|None|null|[A-Za-z_]*(?:_|[Tt]oken|[Kk]ey|[Ss]ecret|[Pp]assw)[A-Za-z_]*)\s*[,)]/

/** Whether an unquoted value is source code that names a secret, as in `Client(api_key=settings.api_key)`. */
function isCode(text: string, match: RegExpExecArray): boolean {
  const [start, end] = spanOf(match)
  const rest = text.slice(start, start + 200)
  if (CALL_OR_LOOKUP.test(rest) || SETTING.test(text.slice(start, end))) return true
  return VARIABLE.test(rest) && IN_ARGUMENT_LIST.test(text.slice(Math.max(0, match.index - 80), match.index))
}

export const secretAssignment: Detector = (text) =>
  matchesOf(ASSIGNMENT, text).flatMap((match): Span[] => {
    const [, sign, quote, scheme, value = ''] = match
    if (/^\$[A-Z_]+$/.test(value) || (!quote && isCode(text, match))) return []
    // Prose and code also put a word after "password:" or "token =", but seldom a long one with a digit.
    if (!(sign === '=' || quote || (value.length >= 8 && (scheme || /\d/.test(value))))) return []
    const [start, end] = spanOf(match)
    const endsListItem = !quote && value.endsWith(',') && /\s/.test(text[end] ?? '')
    return value === ',' ? [] : [[start, endsListItem ? end - 1 : end]]
  })
