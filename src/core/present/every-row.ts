// Finds an UPDATE or DELETE without WHERE. It reads words and no grammar, so that it serves every dialect.

const SKIPPED = /--[^\n]*|\/\*[\s\S]*?(?:\*\/|$)/
const QUOTED = /'[^']*'?|"[^"]*"?|`[^`]*`?|\$\$[\s\S]*?(?:\$\$|$)/
const TOKEN = new RegExp(`(${SKIPPED.source})|(${QUOTED.source})|[\\p{L}\\p{N}_]+|\\S`, 'gu')

const TABLE = String.raw`(?:only )?[^\s.]+(?: \. [^\s.]+){0,2}`
/** These are narrow, so that a sentence which begins with "Update" or "Delete from" is not taken for SQL. */
const UPDATE = new RegExp(String.raw`^update ${TABLE}(?: as)?(?: \S+)? set (?:\(|\S+(?: \. \S+)? =)`)
const DELETE = new RegExp(
  String.raw`^delete from ${TABLE}(?: as \S+| \w{1,2})?(?:$| (?:using|returning|order|limit)\b)`,
)

/** Names the statement if these words, all at one depth of parentheses, are an UPDATE or DELETE without WHERE. */
function unboundedIn(words: string[]): string | undefined {
  if (words.includes('where')) return undefined
  const start = words[0] === 'with' ? words.findIndex((word) => word === 'update' || word === 'delete') : 0
  const opening = start < 0 ? '' : words.slice(start, start + 16).join(' ')
  return UPDATE.test(opening) ? 'An UPDATE' : DELETE.test(opening) ? 'A DELETE' : undefined
}

function unboundedStatement(sql: string): string | undefined {
  const outer: string[][] = []
  let words: string[] = []
  for (const [token, comment, quoted] of sql.matchAll(TOKEN)) {
    if (token === '(') {
      words.push(token)
      outer.push(words)
      words = []
    } else if (token === ')' || token === ';') {
      const found = unboundedIn(words)
      if (found) return found
      words = (token === ')' && outer.pop()) || []
    } else if (!comment) words.push(quoted ? 'x' : token.toLowerCase())
  }
  return unboundedIn(words)
}

export function everyRowWarning(texts: string[]): string | undefined {
  for (const text of texts) {
    const statement = /\b(?:update|delete)\b/i.test(text) && unboundedStatement(text)
    if (statement) return `${statement} has no WHERE, so it applies to every row.`
  }
  return undefined
}
