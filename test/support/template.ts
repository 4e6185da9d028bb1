// Creating an embedded database takes ten seconds, so an empty one is kept, and each test copies it.
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join, resolve } from 'node:path'

async function emptyDatabase() {
  const { version } = JSON.parse(readFileSync('node_modules/@electric-sql/pglite/package.json', 'utf8'))
  const template = resolve(`node_modules/.cache/holdpoint/pglite-${version}`)
  if (existsSync(template)) return template
  mkdirSync(dirname(template), { recursive: true })
  const draft = mkdtempSync(`${template}-`)
  const { PGlite } = await import('@electric-sql/pglite')
  await (await PGlite.create(draft)).close()
  renameSync(draft, template)
  return template
}

export default async function setup(project) {
  const scratch = mkdtempSync(join(tmpdir(), 'holdpoint-test-'))
  project.provide('template', await emptyDatabase())
  project.provide('scratch', scratch)
  return () => rmSync(scratch, { recursive: true, force: true })
}
