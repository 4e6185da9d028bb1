import { readdirSync, readFileSync } from 'node:fs'
import { dirname, join, sep } from 'node:path'
import { expect, test } from 'vitest'

/** The rows of the table in the architecture page, top first, each a list of folders. */
const rows = [
  ...readFileSync('docs/architecture.md', 'utf8').matchAll(/^\| ((?:`\w+\/`(?:, )?)+) +\|/gm),
].map(([, cell]) => cell.match(/\w+/g))
const rowOf = (folder) => rows.findIndex((row) => row.includes(folder))

function mayImport(from, to) {
  if (from === to) return true
  if (from === 'client') return to === 'shell' || to === 'protocol'
  // The policy's large work runs on threads, and the schema names the types of what it stores.
  if ([from, to].sort().join() === 'platform,policy') return true
  return rowOf(to) > rowOf(from)
}

const imports = readdirSync('src', { recursive: true })
  .filter((file) => /\.tsx?$/.test(file))
  .flatMap((file) =>
    [...readFileSync(join('src', file), 'utf8').matchAll(/(?:from |import\(?\s*)'(\.[^']+)'/g)].map(
      ([, path]) => ({
        file,
        target: join(dirname(file), path),
      }),
    ),
  )

test('the architecture page names every folder', () => {
  expect(rows.flat().sort()).toEqual(readdirSync('src').sort())
})

test('a folder imports only from the rows below it', () => {
  const folderOf = (path) => path.split(sep)[0]
  expect(imports.length).toBeGreaterThan(100)
  expect(imports.filter(({ file, target }) => !mayImport(folderOf(file), folderOf(target)))).toEqual([])
})

test('the Slack app can decide only through the signed callback', () => {
  const deciding = imports.filter(({ target }) =>
    /^core.(?:review.(?:decide|review|amend)|approvals.transitions)\./.test(target),
  )
  expect(deciding.length).toBeGreaterThan(0)
  expect(deciding.filter(({ file }) => file.startsWith(join('ui', 'slack')))).toEqual([])
})
