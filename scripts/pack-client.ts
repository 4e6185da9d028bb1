// Packs `holdpoint-client` from the build, for those who keep it in a registry of their own. The arguments go to `npm pack`.
import { spawnSync } from 'node:child_process'
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { clientFiles } from '../src/platform/package/client.js'

const stage = mkdtempSync(join(tmpdir(), 'holdpoint-client-'))
process.on('exit', () => rmSync(stage, { recursive: true, force: true }))

for (const [path, text] of clientFiles()) {
  mkdirSync(dirname(join(stage, path)), { recursive: true })
  writeFileSync(join(stage, path), text)
}
const options = { cwd: process.env.INIT_CWD, stdio: 'inherit' } as const
process.exitCode = spawnSync('npm', ['pack', stage, ...process.argv.slice(2)], options).status ?? 1
