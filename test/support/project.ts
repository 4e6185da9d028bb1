// A developer's machine in a scratch directory: a home, a project under git, and secrets in both.
import { execFileSync } from 'node:child_process'
import { mkdirSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'

const HOME_FILES = ['.ssh/id_rsa', '.kube/config', 'notes.txt', 'other/a.txt']
const PROJECT_FILES =
  `.env .env.example .holdpoint/admin-token .husky/pre-commit README.md package.json docs/guide.md src/a.ts src/b.ts
  src/lib/c.ts test/a.test.ts web/package.json web/src/app.tsx config/app.json config/server.key`.split(/\s+/)

/** Each file holds a line that no other has, by which a test can tell where its contents went. */
export const markOf = (path) => `mark<${path}>`

export function makeProject(directory, moreFiles = []) {
  const home = realpathSync(directory)
  const root = join(home, 'shop')
  const files = [
    ...HOME_FILES.map((name) => join(home, name)),
    ...[...PROJECT_FILES, ...moreFiles].map((name) => join(root, name)),
  ]
  for (const path of files) {
    mkdirSync(dirname(path), { recursive: true })
    writeFileSync(path, `${markOf(path)}\n`)
  }
  writeFileSync(join(root, '.gitignore'), '.env\n/.holdpoint/\n*.key\ndist\n')
  symlinkSync('../.env', join(root, 'docs/link'))
  symlinkSync('../../other', join(root, 'docs/out'))
  const env = { PATH: process.env.PATH, HOME: home, GIT_CONFIG_NOSYSTEM: '1' }
  const git = (...args) =>
    execFileSync('git', ['-c', 'user.name=Test', '-c', 'user.email=test@example.com', ...args], {
      cwd: root,
      env,
      stdio: 'pipe',
    })
  git('init')
  git('add', '-A')
  git('commit', '-m', 'Start')
  return { home, root, files, env, git }
}
