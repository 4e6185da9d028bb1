import { RE2JS } from 're2js'

export type Glob = (name: string) => boolean

/** `*` is any run of characters. A closing `.*` needs something after the dot; an opening `*.` may be absent. */
export function compileGlob(glob = '*'): Glob {
  if (glob === '*') return () => true
  const [prefix = '', ...rest] = glob.split('*')
  if (rest.length === 0) return (name) => name === glob

  const head = glob.startsWith('*.') && glob !== '*.*' ? '*.' : ''
  const body = glob.slice(head.length).split('*').map(RE2JS.quote).join('.*')
  const source = `${head && '(?:.*\\.)?'}${body}${glob.endsWith('.*') ? '.' : ''}`
  let pattern: RE2JS | undefined
  return (name) => {
    if (!name.startsWith(prefix)) return false
    pattern ??= RE2JS.compile(source, RE2JS.DOTALL)
    return pattern.testExact(name)
  }
}
