// One diff with every line of two texts. Pure.
import { type ChangeObject, diffArrays, diffWordsWithSpace } from 'diff'
import { shorten } from '../../protocol/text.js'
import type { Passage } from './sections.js'

// Past these bounds a diff takes too long to find. It is then coarser, and still has every line.
const MAX_COMPARED_LINES = 10_000
const MAX_CHANGED_LINES = 500
const MAX_MARKED_LINES = 50
const MAX_CHANGED_WORDS = 40

/** A diff gets a one-line list of its changes (`gist`) only if it has no more than this many. */
const MAX_GIST_CHANGES = 3

type Hunk = Pick<ChangeObject<string[]>, 'added' | 'removed' | 'value'>

function hunksOf(before: string[], after: string[]): Hunk[] {
  const isSmall = before.length + after.length <= MAX_COMPARED_LINES
  return (
    (isSmall && diffArrays(before, after, { maxEditLength: MAX_CHANGED_LINES })) || [
      { removed: true, added: false, value: before },
      { removed: false, added: true, value: after },
    ]
  )
}

/** A word diff of each line, if `fresh` replaces `old` line for line. */
function wordsOf(old: Hunk | undefined, fresh: Hunk | undefined): (ChangeObject<string>[] | undefined)[] {
  if (!old?.removed || !fresh?.added || old.value.length !== fresh.value.length) return []
  return old.value.map((line, index) =>
    diffWordsWithSpace(line, fresh.value[index] ?? '', { maxEditLength: MAX_CHANGED_WORDS }),
  )
}

function gistOf(words: ChangeObject<string>[]): string {
  const span = words.slice(
    words.findIndex(({ added, removed }) => added || removed),
    words.findLastIndex(({ added, removed }) => added || removed) + 1,
  )
  const without = (side: 'added' | 'removed'): string =>
    JSON.stringify(shorten(span.flatMap((word) => (word[side] ? [] : word.value)).join(''), 80))
  return `${without('added')} → ${without('removed')}`
}

export function diffOf(before: string, after: string): Omit<Passage, 'name' | 'label'> {
  const hunks = hunksOf(before.split('\n'), after.split('\n'))
  const changedLines = hunks.reduce(
    (sum, hunk) => sum + (hunk.added || hunk.removed ? hunk.value.length : 0),
    0,
  )
  const replaced = hunks.map((hunk, at) =>
    changedLines > MAX_MARKED_LINES ? [] : wordsOf(hunk, hunks[at + 1]),
  )
  const marks: Passage['marks'] = []
  let text = ''
  for (const [at, { added, removed, value }] of hunks.entries()) {
    for (const [index, line] of value.entries()) {
      text += added ? '+ ' : removed ? '- ' : '  '
      let start = text.length
      for (const word of replaced[added ? at - 1 : at]?.[index] ?? []) {
        if (added ? word.removed : word.added) continue
        if (word.added || word.removed) marks.push([start, start + word.value.length])
        start += word.value.length
      }
      text += `${line}\n`
    }
  }
  const changes = replaced.flat().flatMap((words) => (words ? gistOf(words) : []))
  const isComplete = changes.length * 2 === changedLines && changes.length <= MAX_GIST_CHANGES
  return { text: text.slice(0, -1), isDiff: true, marks, gist: (isComplete && changes.join(', ')) || null }
}

/** Splits the part of a passage that begins at `offset`. Every second piece is a changed word. */
export function markedPieces(stretch: string, offset: number, marks: Passage['marks']): string[] {
  const cuts = marks
    .filter(([start, end]) => end > offset && start < offset + stretch.length)
    .flatMap(([start, end]) => [Math.max(start - offset, 0), end - offset])
  return [0, ...cuts].map((start, index) => stretch.slice(start, cuts[index]))
}
