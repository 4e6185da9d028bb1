import { realpathSync } from 'node:fs'

/** This Node and this installation by their full paths, for a host that starts them with a PATH of its own. */
export const ownCommand = (): [node: string, script: string] => [
  process.execPath,
  realpathSync(process.argv[1] ?? ''),
]

export const shellQuote = (word: string): string => `'${word.replaceAll("'", "'\\''")}'`
