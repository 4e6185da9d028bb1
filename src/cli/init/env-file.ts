// `.env` is only ever appended to, so nothing that it holds can be lost.
import { appendFileSync, chmodSync, existsSync, readFileSync } from 'node:fs'
import { isDeepStrictEqual } from 'node:util'
import { parse } from 'dotenv'

const FILE = '.env'
const HEADING = "# Holdpoint's settings. The environment wins over this file."

/** Adds the settings that the file leaves unset. Returns what to tell the user, which has names and no values. */
export function addToEnvFile(settings: Record<string, string>): string {
  const isNew = !existsSync(FILE)
  const text = isNew ? '' : readFileSync(FILE, 'utf8')
  if (text.includes('\0')) throw new Error(`${FILE} is not UTF-8 text; save it as UTF-8, and run this again`)
  const saved = parse(text)
  const added = Object.entries(isNew ? { PORT: '3000', ...settings } : settings).filter(
    ([name]) => !saved[name],
  )
  const names = added.map(([name]) => name).join(', ')

  if (added.length) {
    const newline = text.includes('\r\n') ? '\r\n' : '\n'
    const lines = added.map(
      ([name, value]) => `${name}=${/^[\w@:,./-]+$/.test(value) ? value : `'${value}'`}`,
    )
    const addition = [isNew ? HEADING : '', ...lines, ''].join(newline)
    if (!isDeepStrictEqual({ ...parse(text + addition) }, { ...saved, ...Object.fromEntries(added) })) {
      throw new Error(`quotes in ${FILE} or in a value would change its meaning; add ${names} to it by hand`)
    }
    if (!isNew) chmodSync(FILE, 0o600)
    appendFileSync(FILE, addition, { mode: 0o600, flush: true })
  }
  const overridden = Object.keys(settings).filter((name) => saved[name] && saved[name] !== settings[name])
  return [
    added.length ? `Added ${names} to ${FILE}, which only you can read.` : `Kept ${FILE} as it is.`,
    ...overridden.map(
      (name) => `${FILE} keeps its own ${name}, but the one in this environment is used while it is set.`,
    ),
  ].join('\n')
}
