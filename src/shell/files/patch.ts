// The patch format that OpenAI's models write, for Codex, Copilot and opencode.
import { resolve } from 'node:path'
import { pathFrom } from './disk.js'
import type { Footprint } from './footprint.js'
import { unknown } from './machine.js'

const FILE_LINE = /^\*\*\* (Add File|Update File|Delete File|Move to):(.*)$/s
const OTHER_MARKER = /^\*\*\* (?:Begin Patch|End Patch|End of File)$/

/** Notes each file that a patch adds, changes, moves or deletes. */
export function notePatch(footprint: Footprint, cwd: string, patch: string): void {
  const lines = patch.split('\n').map((line) => line.replace(/^[\s\u0085]+/, '').trimEnd())
  const markers = lines.filter((line) => line.startsWith('*** '))
  // A patch wrapped in a shell command could start in another directory.
  if (lines.find(Boolean) !== '*** Begin Patch' || !markers.some((line) => FILE_LINE.test(line))) unknown()
  for (const line of markers.filter((each) => !OTHER_MARKER.test(each))) {
    const [, action, name = ''] = FILE_LINE.exec(line) ?? unknown()
    if (/^\s*~|\p{Cc}/u.test(name)) unknown()
    const path = pathFrom(cwd, name.trim())
    if (action === 'Delete File') footprint.remove(path)
    else footprint.write(path)
    // A host may take `..` out of the path before it follows any link.
    if (name.includes('..')) footprint.write(resolve(path))
  }
}
