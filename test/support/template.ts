// Creating an embedded database takes ten seconds, so it is done once and each test copies the result.
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { PGlite } from '@electric-sql/pglite'

export default async function setup(project) {
  const scratch = mkdtempSync(join(tmpdir(), 'holdpoint-test-'))
  await (await PGlite.create(join(scratch, 'template'))).close()
  project.provide('scratch', scratch)
  return () => rmSync(scratch, { recursive: true, force: true })
}
