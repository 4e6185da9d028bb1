import canonicalize from 'canonicalize'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { indent, normalize, parseJson } from '../../src/protocol/json.js'

const seeded = { seed: 8785, numRuns: 500 }
const anyJson = fc.jsonValue({ stringUnit: 'binary' })
const normalized = (text) => normalize(parseJson(text))

test('normalized text is what an independent RFC 8785 library writes', () => {
  const property = fc.property(anyJson, fc.nat(4), (value, spaces) => {
    expect(normalized(JSON.stringify(value, null, spaces))).toBe(canonicalize(value))
  })
  fc.assert(property, seeded)
})

test('indenting changes only the layout', () => {
  const property = fc.property(anyJson, (value) => {
    expect(normalized(indent(parseJson(JSON.stringify(value))))).toBe(canonicalize(value))
  })
  fc.assert(property, seeded)
})

test('two different integers never normalize alike, however long', () => {
  const property = fc.property(fc.bigInt({ min: 2n ** 52n, max: 10n ** 30n }), (number) => {
    expect(normalized(String(number))).not.toBe(normalized(String(number + 1n)))
  })
  fc.assert(property, seeded)
})

test.each([
  ['9007199254740993', '9007199254740993'],
  ['0.1000000000000000000001', '0.1000000000000000000001'],
  ['1e400', '1e400'],
  ['1e-400', '1e-400'],
  ['1E30', '1e+30'],
  ['4.50', '4.5'],
  ['-0', '0'],
  ['{"b":1,"10":2,"9":3}', '{"10":2,"9":3,"b":1}'],
  ['{"__proto__":{"a":"\\u0000"}}', '{"__proto__":{"a":"\\u0000"}}'],
  ['{"a":1.0,"a":1}', '{"a":1}'],
  ['" e\\u0301 "', '" e\u0301 "'],
])('%s is normalized to %s', (text, expected) => {
  expect(normalized(text)).toBe(expected)
})

test('damaged text is refused wherever JSON.parse refuses it', () => {
  const damage = fc.constantFrom(
    '',
    ',',
    '"',
    '\\',
    '/*',
    '0',
    '.',
    'e',
    '-',
    '\n',
    '\u00a0',
    '\ufeff',
    '}',
    ']',
    '\t',
  )
  const property = fc.property(anyJson, fc.nat(), damage, fc.nat(1), (value, at, piece, dropped) => {
    const whole = JSON.stringify(value)
    const text = whole.slice(0, at % whole.length) + piece + whole.slice((at % whole.length) + dropped)
    try {
      JSON.parse(text)
    } catch {
      expect(() => parseJson(text)).toThrow(/not valid JSON|lone surrogate|duplicate key/)
    }
  })
  fc.assert(property, { ...seeded, numRuns: 3000 })
})
