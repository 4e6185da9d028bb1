// Packs `holdpoint-client`. Its files are what the compiler reaches from the exports and the command, and its
// dependencies are what those files import. The arguments go to `npm pack`.
import { spawnSync } from 'node:child_process'
import { copyFileSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'

const BIN = 'dist/cli/client-main.js'

const full = JSON.parse(readFileSync('package.json', 'utf8'))
const stage = mkdtempSync(join(tmpdir(), 'holdpoint-client-'))
process.on('exit', () => rmSync(stage, { recursive: true, force: true }))

const writeJson = (name, value) => writeFileSync(join(stage, name), `${JSON.stringify(value, null, 2)}\n`)

function run(command, args, cwd?) {
  const { status, error } = spawnSync(command, args, { cwd, stdio: 'inherit' })
  if (error) throw error
  if (status !== 0) process.exit(status ?? 1)
}

function compile(entries) {
  writeJson('tsconfig.json', {
    extends: resolve('tsconfig.json'),
    compilerOptions: { outDir: 'dist', typeRoots: [resolve('node_modules/@types')] },
    files: entries.map((entry) => resolve(entry.replace(/dist(.*)\.js$/, 'src$1.ts'))),
    include: [],
  })
  run('tsc', ['--project', stage])
}

function importedPackages() {
  return readdirSync(stage, { recursive: true, encoding: 'utf8' })
    .filter((path) => /\.(?:js|ts)$/.test(path))
    .flatMap((path) => [
      ...readFileSync(join(stage, path), 'utf8').matchAll(
        /(?:from |import[ (])['"]((?:@[\w.-]+\/)?[\w.-]+)/g,
      ),
    ])
    .map(([, name]) => name)
}

compile([BIN, ...Object.values(full.exports).map((entry) => entry.default)])
const needed = importedPackages()
const { version, license, type, engines, peerDependencies, peerDependenciesMeta } = full
writeJson('package.json', {
  name: 'holdpoint-client',
  description: "Puts an AI agent's tool calls behind a Holdpoint server",
  ...{ version, license, type, engines },
  bin: { 'holdpoint-client': BIN },
  exports: { '.': full.exports['./client'], ...full.exports },
  files: ['dist'],
  dependencies: Object.fromEntries(
    Object.entries(full.dependencies).filter(([name]) => needed.includes(name)),
  ),
  ...{ peerDependencies, peerDependenciesMeta },
})
copyFileSync('LICENSE', join(stage, 'LICENSE'))
copyFileSync('scripts/client-readme.md', join(stage, 'README.md'))
run('npm', ['pack', stage, ...process.argv.slice(2)], process.env.INIT_CWD)
