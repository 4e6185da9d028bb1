import { compileDomain, readDomain } from './domain.js'
import { entriesOf, lazily, type Operator, onStrings, TRUE, unclear } from './operator.js'

const parser = lazily(async () => (await import('email-addresses')).default)

const MAX_LENGTH = 20_000
const QUOTED_OR_SEMICOLON = /"(?:[^"\\]|\\.)*"?|;/g
/** The parser backtracks over comments within comments, which no ordinary address has. */
const NESTED_COMMENT = /\((?:[^()\\]|\\.)*\(/
/** Some mail servers forward such a local part to another domain. */
const ROUTED = /[@%!]|=\?/

interface Address {
  address: string
  domain: string
}

function readAddresses(text: string): Address[] | undefined {
  if (text.length > MAX_LENGTH || /(?!\t)\p{Cc}/u.test(text)) return undefined
  const bare = text.replace(QUOTED_OR_SEMICOLON, '')
  if (NESTED_COMMENT.test(text)) return undefined
  const input = text.replace(QUOTED_OR_SEMICOLON, (part) => (part === ';' ? ',' : part))
  const parsed = parser.get().parseAddressList({ input, rfc6532: true }) ?? []
  const addresses = parsed.flatMap((each) => {
    if (each.type !== 'mailbox' || ROUTED.test(each.local)) return []
    const domain = readDomain(each.domain)
    return domain ? [{ address: each.address, domain }] : []
  })
  // Every `@` outside quotes must be accounted for, or a simpler reader would find one more recipient.
  return addresses.length > 0 &&
    addresses.length === parsed.length &&
    addresses.length === bare.split('@').length - 1
    ? addresses
    : undefined
}

export const emailDomain: Operator = {
  phrases: ['has only addresses at', 'has an address outside'],
  load: parser.load,
  compile(operand) {
    const entries = entriesOf(operand, 'domains such as example.com or "*.example.com"', compileDomain)
    return onStrings((text, once) => {
      const addresses = once(readAddresses, text)
      if (!addresses) return unclear('is not a list of plain addresses')
      const outside = addresses.filter(({ domain }) => !entries.some((matches) => matches(domain)))
      if (outside.length === 0) return TRUE
      const found = { what: 'Outside address', text: outside.map(({ address }) => address).join(', ') }
      return outside.length === addresses.length
        ? { truth: false, found }
        : unclear('has addresses both inside and outside', found)
    })
  },
}
