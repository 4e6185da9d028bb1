import { z } from 'zod'
import { isJsonObject, type Json, type JsonObject, normalize, sortedEntries } from '../../protocol/json.js'
import { formatPath, type Path, pathSteps } from '../path.js'

const MASKED = '[masked]'
const CUT = '[cut]'
const MAX_COPY_LENGTH = 4000

/** Each approval stores the masks that it was held with. */
export const masks = z.object({
  paths: z.array(pathSteps),
  /** In lower case. */
  keys: z.array(z.string()),
})
export type Masks = z.infer<typeof masks>

/** The arguments as people may see them, and the paths whose values were replaced. */
export function mask(args: JsonObject, masks: Masks): { value: Json; masked: Path[] } {
  const masked: Path[] = []
  const here: Path = []
  const walk = (value: Json, paths: Path[]): Json => {
    const key = here.at(-1)
    const isSecret =
      typeof value === 'string' && typeof key === 'string' && masks.keys.includes(key.toLowerCase())
    if (isSecret || paths.some((path) => path.length === here.length)) {
      masked.push([...here])
      return MASKED
    }
    const enter = (step: string | number, child: Json): Json => {
      const deeper = paths.filter((path) => path[here.length] === step)
      here.push(step)
      const result = walk(child, deeper)
      here.pop()
      return result
    }
    if (Array.isArray(value)) return value.map((item, index) => enter(index, item))
    if (!isJsonObject(value)) return value
    const copy: JsonObject = Object.create(null)
    for (const [name, member] of sortedEntries(value)) copy[name] = enter(name, member)
    return copy
  }
  return { value: walk(args, masks.paths), masked }
}

/** What the log keeps of a call's arguments: normalized text, and the paths that it masks or cuts. */
export const argumentsCopy = z.object({ text: z.string(), hidden: z.array(z.string()) })
export type ArgumentsCopy = z.infer<typeof argumentsCopy>

/** Masks, then cuts the largest top-level members until the rest fits. */
export function boundedCopy(args: JsonObject, masks: Masks): ArgumentsCopy {
  const { value, masked } = mask(args, masks)
  const cut = new Set<unknown>()
  let text = normalize(value)
  if (text.length > MAX_COPY_LENGTH && isJsonObject(value)) {
    let excess = text.length - MAX_COPY_LENGTH
    const sizes = Object.entries(value).map(([key, member]) => ({ key, size: normalize(member).length }))
    for (const { key, size } of sizes.sort((a, b) => b.size - a.size)) {
      if (excess <= 0) break
      excess -= size - JSON.stringify(CUT).length
      value[key] = CUT
      cut.add(key)
    }
    text = normalize(value)
  }
  if (text.length > MAX_COPY_LENGTH) return { text: JSON.stringify(CUT), hidden: ['$'] }
  const paths = [...masked.filter(([key]) => !cut.has(key)), ...[...cut].map((key) => [String(key)])]
  const hidden = paths.map(formatPath)
  if (hidden.join('').length <= MAX_COPY_LENGTH) return { text, hidden }
  return { text, hidden: [...new Set(paths.map((path) => formatPath(path.slice(0, 1))))] }
}
