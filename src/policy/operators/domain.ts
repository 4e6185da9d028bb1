// Domain names, as URLs and mail addresses both have them.
import { domainToASCII, domainToUnicode } from 'node:url'

/** In lower-case ASCII, without a final dot. Undefined for a spelling that only some readers would accept. */
export function readDomain(text: string): string | undefined {
  const written = text.toLowerCase()
  const ascii = domainToASCII(written)
  const isPlain =
    ascii === written || written.startsWith('[') || domainToUnicode(ascii) === written.normalize()
  return ascii && isPlain ? ascii.replace(/\.$/, '') : undefined
}

/** A test for `example.com` itself, or for the subdomains of `*.example.com`. */
export function compileDomain(entry: string): ((domain: string) => boolean) | undefined {
  const isWildcard = entry.startsWith('*.')
  const listed = readDomain(isWildcard ? entry.slice(2) : entry)
  if (!listed || /^\.|\*/.test(listed)) return undefined
  return (domain) => (isWildcard ? domain.endsWith(`.${listed}`) : domain === listed)
}
