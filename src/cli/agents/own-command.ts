import { realpathSync } from 'node:fs'
import { relative } from 'node:path'

/** This Node and this installation by their full paths, for a host that starts them with a PATH of its own. */
export const ownCommand = (): [node: string, script: string] => [
  process.execPath,
  realpathSync(process.argv[1] ?? ''),
]

export const shellQuote = (word: string): string => `'${word.replaceAll("'", "'\\''")}'`

/** How a message spells this command. It never says npx, which elsewhere would fetch a stranger's package of this name. */
export function commandToType(): string {
  const script = relative('.', ownCommand()[1])
  return `node ${/^[\w./-]+$/.test(script) ? script : shellQuote(script)}`
}
