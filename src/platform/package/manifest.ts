// The installation that is running: Holdpoint, or its small client, which has the same layout.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

export interface Manifest extends Record<string, unknown> {
  version: string
  exports: Record<string, { types: string; default: string }>
  dependencies?: Record<string, string>
}

export const ROOT = fileURLToPath(new URL('../../../', import.meta.url))

export const manifestIn = (directory: string): Manifest =>
  JSON.parse(readFileSync(join(directory, 'package.json'), 'utf8'))

export const VERSION = manifestIn(ROOT).version
