import { z } from 'zod'
import { isJsonObject, normalize } from '../../protocol/json.js'
import { formatPath } from '../../protocol/path.js'
import type { Masked } from './mask.js'
import { wordMasks } from './words.js'

const CUT = '[cut]'
const MAX_COPY_LENGTH = 4000

/** What the log keeps of a call's arguments. */
export const argumentsCopy = z.object({
  /** Normalized and masked. */
  text: z.string(),
  /** The paths that are masked or cut. */
  hidden: z.array(z.string()),
  /** The masks for the call's outcome. Absent if they are the default ones. */
  wordMasks: wordMasks.optional(),
})
export type ArgumentsCopy = z.infer<typeof argumentsCopy>

/** Cuts the largest top-level members until the rest fits. */
export function boundedCopy({ value, masked }: Pick<Masked, 'value' | 'masked'>): ArgumentsCopy {
  const cut = new Set<unknown>()
  let text = normalize(value)
  if (text.length > MAX_COPY_LENGTH && isJsonObject(value)) {
    let excess = text.length - MAX_COPY_LENGTH
    const sizes = Object.entries(value).map(([key, member]) => ({ key, size: normalize(member).length }))
    for (const { key, size } of sizes.sort((a, b) => b.size - a.size)) {
      if (excess <= 0) break
      excess -= size - JSON.stringify(CUT).length
      cut.add(key)
    }
    text = normalize(
      Object.fromEntries(Object.entries(value).map(([key, member]) => [key, cut.has(key) ? CUT : member])),
    )
  }
  if (text.length > MAX_COPY_LENGTH) return { text: JSON.stringify(CUT), hidden: ['$'] }
  const paths = [...masked.filter(([key]) => !cut.has(key)), ...[...cut].map((key) => [String(key)])]
  const hidden = [...new Set(paths.map(formatPath))]
  if (hidden.join('').length <= MAX_COPY_LENGTH) return { text, hidden }
  return { text, hidden: [...new Set(paths.map((path) => formatPath(path.slice(0, 1))))] }
}
