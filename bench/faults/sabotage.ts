// Builds with one promise broken on purpose, to show that the checker can fail.
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'

const BREAKS = {
  // A claim no longer spends its approval.
  claim: [
    'approvals/transitions.js',
    '{ claimedAt, claimTokenHash, settledAt: claimedAt }',
    '{ claimTokenHash }',
  ],
  // Nothing ever lapses.
  deadline: ['approvals/approval.js', 'and coalesce(', 'and false and coalesce('],
  // A job that fails is dropped.
  outbox: [
    'jobs/worker.js',
    'return fail(db, job, handler.retry(err, job.failures))',
    'return finish(db, job, { burst: 1, intervalSeconds: 0 })',
  ],
}

export function sabotagedBuild(name) {
  if (!BREAKS[name]) throw new Error(`--break takes ${Object.keys(BREAKS).join(', ')}`)
  const root = mkdtempSync(join(tmpdir(), 'holdpoint-broken-'))
  process.on('exit', () => rmSync(root, { recursive: true, force: true }))
  cpSync('dist', join(root, 'dist'), { recursive: true })
  for (const shared of ['node_modules', 'drizzle', 'src', 'package.json'])
    symlinkSync(resolve(shared), join(root, shared))

  const [file, sound, broken] = BREAKS[name]
  const path = join(root, 'dist', file)
  const code = readFileSync(path, 'utf8')
  if (!code.includes(sound)) throw new Error(`${file} no longer has "${sound}"; update the sabotage`)
  writeFileSync(path, code.replace(sound, broken))
  return { main: join(root, 'dist/cli/main.js') }
}
