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

/** Each top-level function, class and constant of `src/`, as `file#name`, with the others that its code names. */
function declarations() {
  const uses = new Map()
  for (const path of readdirSync('src', { recursive: true }).filter((file) => /\.tsx?$/.test(file))) {
    const file = path.replace(/\.tsx?$/, '')
    const source = readFileSync(join('src', path), 'utf8').replace(/^\s*(?:\/\/|\/\*|\*).*/gm, '')
    // These forms would hide which function is used, so only the folders above the Slack app may have them.
    if (/^(?:ui|core)\b/.test(file))
      expect(source, file).not.toMatch(/(?:import\(|(?:\* as \w+|export [*{].*) from )'\./)
    const inScope = new Map()
    for (const [, names, from] of source.matchAll(/^import \{([^}]*)\} from '(\.[^']+)\.js'/gm))
      for (const [, name, alias = name] of names.matchAll(/(\w+)(?: as (\w+))?/g))
        inScope.set(alias, `${join(dirname(file), from)}#${name}`)
    const [, ...parts] = source.split(/^(?:export )?(?:async )?(?:function\*?|const|let|class) (\w+)/m)
    for (let at = 0; at < parts.length; at += 2) inScope.set(parts[at], `${file}#${parts[at]}`)
    for (let at = 0; at < parts.length; at += 2)
      uses.set(
        `${file}#${parts[at]}`,
        parts[at + 1].split(/\W+/).flatMap((word) => inScope.get(word) ?? []),
      )
  }
  return uses
}

test('the Slack app reaches no function that decides, through whichever modules', () => {
  const uses = declarations()
  // The app does reach the system's own clean-up: reading expires an approval, and making a key ends those of expired keys.
  const deciding = [
    'approve',
    'reject',
    'markAmended',
    'claim',
    'grantStanding',
    'useStanding',
    'revokeStanding',
  ]
  function decidingFrom(folder) {
    const reached = new Set([...uses.keys()].filter((name) => name.startsWith(folder)))
    for (const name of reached) for (const used of uses.get(name) ?? []) reached.add(used)
    const inCore = [...reached].filter((name) => name.startsWith('core')).map((name) => name.split('#')[1])
    return deciding.filter((name) => inCore.includes(name))
  }
  expect(decidingFrom('server')).toEqual(deciding)
  expect(decidingFrom(join('ui', 'slack'))).toEqual([])
})
