// Lays out a call's arguments so that each value is shown once, and no two calls look the same. Pure.
import {
  ExactNumber,
  indent,
  isJsonObject,
  type Json,
  parseJson,
  sortedEntries,
} from '../../protocol/json.js'
import { formatPath, type Path } from '../../protocol/path.js'
import { hasInvisible, plural, shorten, visible } from '../../protocol/text.js'
import { diffOf } from './diff.js'
import type { Passage } from './sections.js'

/** Texts beyond this number stay in the JSON. */
const MAX_PASSAGES = 20

/** How tools name the two texts of an edit. */
const EDIT_KEYS = [
  ['old_string', 'new_string'],
  ['old_str', 'new_str'],
  ['old_text', 'new_text'],
  ['old_content', 'new_content'],
  ['oldString', 'newString'],
  ['oldText', 'newText'],
] as const

const PATCH = /^\*\*\* Begin Patch$|^@@ -\d/m

export interface Layout {
  /** The JSON, with a pointer in place of each text that stands in a passage. */
  indented: string
  passages: Passage[]
  /** The JSON with every value in it. Null if there are no passages. */
  exact: string | null
}

/** Stands in the JSON for a passage. It is printed without quotes, like a number, so that no string can imitate it. */
class Pointer extends ExactNumber {}

/** Texts ready to be shown as lines. `remarks` go into the label, and state what the lines cannot show. */
interface Lines {
  texts: string[]
  remarks: string[]
}

/** Null if the texts have no line break, or if only JSON's escapes can show them exactly. */
function asLines(...given: string[]): Lines | null {
  if (!given.some((text) => text.includes('\n'))) return null
  if (given.some((text) => hasInvisible(text) || /[⇥␠]/.test(text))) return null
  const hasCrlf = given.some((text) => text.includes('\r\n'))
  if (hasCrlf && given.some((text) => /(?<!\r)\n/.test(text))) return null
  const endsInBreak = given.every((text) => /[^\r\n]\r?\n$/.test(text))
  return {
    texts: given.map((text) =>
      text
        .replaceAll('\r\n', '\n')
        .slice(0, endsInBreak ? -1 : undefined)
        .replace(/ (?=\n|$)/g, '␠')
        .replaceAll('\t', '⇥   '),
    ),
    remarks: [...(hasCrlf ? ['CRLF line ends'] : []), ...(endsInBreak ? ['a final line break'] : [])],
  }
}

export function layOut(normalized: string): Layout {
  const passages: Passage[] = []

  /** Returns the name by which the JSON points to the passage. */
  function add(
    noun: string,
    path: Path,
    remarks: string[],
    passage: Omit<Passage, 'name' | 'label'>,
  ): string {
    const name = `${noun} ${passages.length + 1}`
    const place = path.length ? `, ${shorten(visible(formatPath(path)), 100)}` : ''
    const size = plural(passage.text.split('\n').length, 'line')
    passages.push({ name, label: `${name}${place} (${[size, ...remarks].join(', ')})`, ...passage })
    return name
  }

  function withPointers(value: Json, path: Path): Json {
    if (passages.length === MAX_PASSAGES) return value
    if (Array.isArray(value)) return value.map((item, index) => withPointers(item, [...path, index]))
    if (typeof value === 'string') {
      const lines = asLines(value)
      if (!lines) return value
      const [text = ''] = lines.texts
      const isDiff = PATCH.test(text)
      const passage = { text, isDiff, marks: [], gist: null }
      return new Pointer(`‹${add(isDiff ? 'Patch' : 'Text', path, lines.remarks, passage)}›`)
    }
    if (!isJsonObject(value)) return value
    const members = new Map(sortedEntries(value))
    const [oldKey, newKey] =
      EDIT_KEYS.find((keys) => keys.every((key) => typeof value[key] === 'string')) ?? []
    const edit = oldKey && newKey && asLines(String(value[oldKey]), String(value[newKey]))
    if (edit) {
      const [before = '', after = ''] = edit.texts
      const name = add('Diff', path, edit.remarks, diffOf(before, after))
      members.set(oldKey, new Pointer(`‹${name}, before›`)).set(newKey, new Pointer(`‹${name}, after›`))
    }
    return Object.fromEntries(
      [...members].map(([key, member]) => [key, withPointers(member, [...path, key])]),
    )
  }

  const value = parseJson(normalized)
  if (!normalized.includes('\\n')) return { indented: indent(value), passages, exact: null }
  const indented = indent(withPointers(value, []))
  return { indented, passages, exact: passages.length ? indent(value) : null }
}
