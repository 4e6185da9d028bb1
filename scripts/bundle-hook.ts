// Replaces the hook's compiled entry with one file that has all it loads. Node takes longer to find and link a hundred
// modules than the hook takes to run. After `tsc` alone, the hook works the same, but starts more slowly.
import { appendFileSync, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { build } from 'esbuild'

/** Importing one of Node's modules also loads all that it offers lazily, such as Web Crypto. Requiring it does not. */
const requireBuiltins = {
  name: 'require-builtins',
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^node:/ }, ({ path, kind }) =>
      kind === 'require-call' ? undefined : { path, namespace: 'builtin' },
    )
    onLoad({ filter: /./, namespace: 'builtin' }, ({ path }) => ({
      contents: `module.exports = require('${path}')`,
    }))
  },
}

const outfile = 'dist/cli/hook-main.js'
const { metafile } = await build({
  entryPoints: ['src/cli/hook-main.ts'],
  outfile,
  ...{ bundle: true, platform: 'node', format: 'esm', target: 'node20', mainFields: ['module', 'main'] },
  ...{ minify: true, lineLimit: 500, metafile: true, plugins: [requireBuiltins] },
  banner: {
    js: "import { createRequire } from 'node:module'\nconst require = createRequire(import.meta.url);",
  },
})

const packages = new Set(
  Object.keys(metafile.inputs).flatMap((path) => /^.*node_modules\/[^/]+/.exec(path) ?? []),
)
for (const directory of packages) {
  const name = readdirSync(directory).find((file) => /^licen[cs]e/i.test(file))
  if (!name) throw new Error(`${directory} has no licence to pass on`)
  const notice = `${directory.split('/').at(-1)}\n\n${readFileSync(join(directory, name), 'utf8').trim()}`
  appendFileSync(outfile, `\n${notice.replace(/^/gm, '// ')}\n`)
}
