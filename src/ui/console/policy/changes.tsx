import { structuredPatch } from 'diff'
import type { JSX } from 'preact'
import { visibleLines } from '../../../protocol/text.js'

const MAX_CHANGED_LINES = 1000

/** Line endings, and blank lines at either end of a file, are not changes worth showing. */
const comparable = (yaml: string): string => `${visibleLines(yaml).trim()}\n`

/** Shows the lines that differ between the texts of two policies. */
export function Changes({ from, to }: { from: string; to: string }): JSX.Element {
  const options = { context: 3, maxEditLength: MAX_CHANGED_LINES }
  const patch = structuredPatch('', '', comparable(from), comparable(to), '', '', options)
  if (!patch) return <p class="muted">Too many lines differ to list them.</p>
  if (patch.hunks.length === 0) return <p class="muted">Nothing differs.</p>
  return (
    <>
      {patch.hunks.map(({ lines }) => (
        <pre class="changes">
          {lines.map((line) => {
            const Line = line.startsWith('+') ? 'ins' : line.startsWith('-') ? 'del' : 'span'
            return <Line>{line}</Line>
          })}
        </pre>
      ))}
    </>
  )
}
