// The hook is one process before a tool and another after it. A small file carries the call's id between them.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { sha256 } from '../../protocol/ids.js'

const DAY_MS = 24 * 60 * 60 * 1000

export interface RunningCalls {
  /** Never throws: a full disk costs the call its outcome, and must not block a call that is already claimed. */
  remember: (toolUse: string, permitId: string) => void
  take: (toolUse: string) => string | undefined
}

/** The directory is named after the agent's key, so another user of the machine cannot prepare it. */
export function runningCalls(key: string): RunningCalls {
  const root = join(tmpdir(), `holdpoint-hook-${sha256(`hook ${key}`).slice(0, 24)}`)
  const today = Math.floor(Date.now() / DAY_MS)
  const days = [String(today), String(today - 1)] as [string, string]
  return {
    remember(toolUse, permitId) {
      try {
        const isNewDay = mkdirSync(join(root, days[0]), { recursive: true, mode: 0o700 })
        writeFileSync(join(root, days[0], sha256(toolUse)), permitId)
        // A call that the host's own prompt stops has no later event, so its file is left behind.
        const stale = isNewDay ? readdirSync(root).filter((day) => !days.includes(day)) : []
        for (const day of stale) rmSync(join(root, day), { recursive: true, force: true })
      } catch (error) {
        console.error(`holdpoint: this call will get no outcome: ${(error as Error).message}`)
      }
    },
    take(toolUse) {
      const file = days.map((day) => join(root, day, sha256(toolUse))).find(existsSync)
      if (!file) return undefined
      const permitId = readFileSync(file, 'utf8')
      rmSync(file, { force: true })
      return permitId
    },
  }
}
