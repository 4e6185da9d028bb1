import { testClause } from '../../support/clauses.js'

testClause({ op: 'gte', value: 5 }, { true: [5, 6], false: [4.9], unclear: ['5'] })
testClause({ op: 'lte', value: 5 }, { true: [5, -1], false: [5.1], unclear: [null] })

testClause(
  { op: 'path_within', value: ['src', 'packages/*/lib'] },
  {
    true: ['src', './src//a/../b', 'src/app/[...slug]/page.tsx', 'x/../src/a..b', 'packages/a/lib/x'],
    false: ['src2/a', 'src/../a', '../src/a', 'packages/a/b/lib', 'packages/../lib', '.'],
    unclear: ['/src/a', 'SRC/a', 'src\\..\\a', 'src/a\n', '~/src', 'file:src/a', 'src/%2e%2e/a', '', ['src']],
  },
)
testClause(
  { op: 'path_within', value: ['.', '/tmp'] },
  {
    true: ['a', '.', '/tmp/a', '/../tmp'],
    false: ['..', 'a/../../b', '/tmp/../etc', '/tmpfs'],
  },
)

testClause(
  { op: 'url_host', value: ['example.com', '*.example.org', 'localhost:3000', 'bücher.example', '[::1]'] },
  {
    true: [
      'https://EXAMPLE.com./a b@c',
      'https://example.com:443',
      'http://a.b.example.org?x',
      'http://localhost:3000',
      'https://xn--bcher-kva.example',
      'https://Bücher.example',
      'http://[0::1]/',
    ],
    false: [
      'https://example.com.example.net',
      'https://example.org',
      'https://a.example.com',
      'https://example.com:8443',
      'http://example.com:443',
      'http://localhost',
      'https://example.net#@example.com',
    ],
    unclear: [
      'example.com',
      'ftp://example.com',
      'https://example.com@example.net',
      'https://example.com\\.example.net',
      ' https://example.com',
      'https://exam\tple.com',
      'https:///example.com',
      'https://ex%61mple.com',
      'http://0x7f.1',
      'https://example.com:99999',
    ],
  },
)

testClause(
  { op: 'email_domain', value: ['example.com'] },
  {
    true: [
      'a@EXAMPLE.com',
      '"Doe; J" <a@example.com>, b+c@example.com; Zoë Q. <c@example.com>;',
      'a@example.com (Billing)',
      '"a@example.com" <a@example.com>',
      Array(300).fill('a@example.com').join(', '),
    ],
    false: ['a@example.com.example.net', 'a@sub.example.com', '"a@example.com" <a@example.net>'],
    unclear: [
      'a@example.com, b@example.net',
      'nobody',
      '',
      '"a@example.net"@example.com',
      'a%example.net@example.com',
      'x!a@example.com',
      'a@example.com b@example.net',
      'a@example.com (b@example.net)',
      '<@example.net:a@example.com>',
      'a@example.com\r\nBcc: b',
      `${'('.repeat(5000)}a@example.com`,
      `${'a:'.repeat(5000)}a@example.com`,
    ],
  },
)

testClause(
  { op: 'has_secret', value: ['email'] },
  { true: ['to a@example.com', { a: [{ b: 'a@example.com' }] }], false: ['TOKEN=abc', 5, {}] },
)

const isSmall = { path: '$.v[*].n', op: 'lt', value: 10 }
const [small, large, odd] = [{ n: 1 }, { n: 99 }, {}]
testClause(
  { ...isSmall, for: 'all' },
  {
    true: [[small, small], small],
    false: [[odd, large], [], null, undefined],
    unclear: [[small, odd], ['x']],
  },
)
testClause(
  { ...isSmall, for: 'any' },
  { true: [[odd, small]], false: [[large], []], unclear: [[large, odd]] },
)
testClause({ ...isSmall, for: 'all', not: true }, { true: [[large]], false: [[large, small]], unclear: [[]] })
testClause({ ...isSmall, for: 'all', optional: true }, { true: [[], null, undefined], unclear: [[odd]] })
testClause({ ...isSmall, for: 'any', optional: true, not: true }, { false: [[], null, undefined] })
