// What the built package offers, and what importing it costs.
import { spawnSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'

const root = new URL('../../', import.meta.url)

/** The folders of dist/ and the packages that `node ...args` imports. */
function loadedBy(args) {
  const asModule = (source) => `data:text/javascript,${encodeURIComponent(source)}`
  const hooks = `import { writeSync } from 'node:fs'
    export const load = (url, context, next) => (writeSync(2, url + '\\n'), next(url, context))`
  const register = `import { register } from 'node:module'; register(${JSON.stringify(asModule(hooks))})`
  const { status, stderr } = spawnSync(process.execPath, ['--import', asModule(register), ...args], {
    cwd: root,
    encoding: 'utf8',
  })
  expect(status, stderr).toBe(0)
  const places = stderr
    .split('\n')
    .map((url) => /.*\/node_modules\/([^/]+)/.exec(url) ?? /\/dist\/([^/]+)/.exec(url))
  return [...new Set(places.flatMap((match) => match?.[1] ?? []))].sort()
}

test('the package exports these names and no others', async () => {
  const { exports } = JSON.parse(readFileSync(new URL('package.json', root), 'utf8'))
  const names = {}
  for (const [subpath, { default: file }] of Object.entries(exports)) {
    names[subpath] = Object.keys(await import(new URL(file, root).href)).sort()
  }
  expect(names).toEqual({
    './client': [
      'HoldpointError',
      'ReceiptError',
      'createClient',
      'guard',
      'idempotencyKey',
      'verifyReceipt',
    ],
    './openai-agents': ['guardedTool'],
    './vercel-ai': ['guardToolApproval', 'guardTools'],
    './langchain': ['guardTools'],
  })
})

test('importing the client loads no server code', () => {
  const loaded = loadedBy(['--input-type=module', '--eval', "import 'holdpoint/client'"])
  expect(loaded).toEqual(['client', 'jsonc-parser', 'lossless-json', 'protocol'])
})

test('the hook loads only the client and the command line', () => {
  // The build bundles whatever this module reaches.
  const loaded = loadedBy(['dist/cli/agents/hook.js'])
  expect(loaded).toEqual(['cli', 'client', 'commander', 'jsonc-parser', 'lossless-json', 'protocol', 'shell'])
})
