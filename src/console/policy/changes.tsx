import { structuredPatch } from 'diff'
import type { JSX } from 'preact'
import { toYaml } from '../../policy/yaml.js'
import { parseJson } from '../../protocol/json.js'

const MAX_CHANGED_LINES = 1000

export function yamlOf(json: string): string {
  return toYaml(parseJson(json, 'the policy', 2))
}

/** What differs between two stored policies. */
export function Changes({ from, to }: { from: string; to: string }): JSX.Element {
  const options = { context: 3, maxEditLength: MAX_CHANGED_LINES }
  const patch = structuredPatch('', '', yamlOf(from), yamlOf(to), '', '', options)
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
