// `.env` and the data directory hold the root token and the encryption key, which `git add -A` must not find.
import { spawnSync } from 'node:child_process'
import { appendFileSync, existsSync, mkdirSync, readFileSync } from 'node:fs'
import { isAbsolute, join, relative, sep } from 'node:path'

/** Adds a pattern to the end of an ignore file, unless it is already there. Says whether it did. */
function ignore(file: string, pattern: string): boolean {
  const text = existsSync(file) ? readFileSync(file, 'utf8') : ''
  const lines = text.split(/\r?\n/)
  if (lines.lastIndexOf(pattern) > lines.findLastIndex((line) => line.startsWith('!'))) return false
  const newline = text.includes('\r\n') ? '\r\n' : '\n'
  appendFileSync(file, `${lines.at(-1) ? newline : ''}${pattern}${newline}`)
  return true
}

const git = (...args: string[]): boolean => spawnSync('git', args, { stdio: 'ignore' }).status === 0

/** This works outside a repository too, since one may be made later. Returns what to tell the user. */
export function keepOutOfGit(dataDir: string): string[] {
  if (git('ls-files', '--error-unmatch', '.env')) {
    throw new Error(
      'git tracks .env, and would publish the secrets added to it; run `git rm --cached .env` first',
    )
  }
  const inside = relative('.', dataDir).split(sep).join('/')
  // A data directory elsewhere may lie in another repository, so it gets an ignore file of its own.
  const isElsewhere = inside.split('/')[0] === '..' || isAbsolute(inside)
  if (isElsewhere) {
    mkdirSync(dataDir, { recursive: true, mode: 0o700 })
    ignore(join(dataDir, '.gitignore'), '*')
  }
  const patterns = [
    '.env',
    ...(isElsewhere ? [] : inside ? [`/${inside.replace(/[\\*?[]/g, '\\$&')}/`] : ['*']),
  ]
  const added = patterns.filter((pattern) => ignore('.gitignore', pattern))
  return added.length ? [`Added ${added.join(' and ')} to .gitignore.`] : []
}
