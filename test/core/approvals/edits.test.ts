import { expect, test } from 'vitest'
import { editInputs, readEdits } from '../../../src/core/review/edits.js'

/** What a form makes of `typed`, in the input of a value that the agent sent as `text`. */
function edit(type, text, typed) {
  const { inputs } = editInputs([{ path: '$.x', type, text }])
  const { changes, faults } = readEdits(inputs, [typed(inputs[0].initial)])
  return faults[0]?.message ?? changes[0].value
}

test.each([
  ...[
    ['40', 40],
    [' 40 ', 40],
    ['+040', 40],
    ['40.50', 40.5],
    ['.5', 0.5],
    ['−4', -4],
    ['0', 0],
    ['0.125', 0.125],
  ],
  ...[
    ['1 000', 1000],
    ['1,000,000', 1e6],
    ['1,000.50', 1000.5],
    ['1.2340', 1.234],
    ['1e3', 1000],
  ],
])('%j is the number %d', (typed, value) => expect(edit('number', '400', () => typed)).toBe(value))

test.each([
  ['40,00', 'could mean 40 or 4000'],
  ['1,000', 'could mean 1 or 1000'],
  ['1.234', 'could mean 1.2340 or 1234'],
  ['$40', 'must be a number'],
  ['', 'must be a number'],
  ['4 0', 'must be a number'],
  ['9007199254740993', 'more digits'],
  ['1e999', 'more digits'],
  ['400.0', 'no value differs'],
])('%j is refused: %s', (typed, words) => expect(edit('number', '400', () => typed)).toContain(words))

test.each([
  ['number', '12345678901234567890'],
  ['number', '1.234'],
  ...['a\r\nb', 'a\nb\n', 'a\r\nb\nc', 'a\rb', ' a ', 'a\u200bb', 'a\0', '\ufeffa', ' ', ''].map((text) => [
    'string',
    text,
  ]),
])('the %s %j is no change if it was not touched', (type, text) => {
  for (const send of [(same) => same, (lines) => lines.replaceAll('\n', '\r\n'), (all) => all.trim()])
    expect(edit(type, text, send)).toContain('no value differs')
})

test.each(['a\r\nb\r\n', ' a\nb', 'a\r\nb\nc', 'a\u200bb'])(
  'an edit of %j changes only what was typed',
  (text) => {
    const typed = (initial) => initial.replace('a', 'z').replaceAll('\n', '\r\n')
    expect(edit('string', text, typed)).toBe(text.replace('a', 'z'))
  },
)

test('a pasted invisible character is named, and a text can be emptied', () => {
  expect(edit('string', 'a', () => 'b\u200b')).toContain('b\\u200b')
  expect(edit('string', 'a', () => '')).toBe('')
})
