// From a source's answer to the facts on a card. Pure.
import { isDeepStrictEqual } from 'node:util'
import type { Lookup } from '../../policy/lookup.js'
import { type Masks, mask } from '../../policy/secrets/mask.js'
import { fill, joined } from '../../policy/template.js'
import { Refusal } from '../../protocol/errors.js'
import { sha256 } from '../../protocol/ids.js'
import { type Json, type JsonObject, normalize, parseJson } from '../../protocol/json.js'
import { AMBIGUOUS, formatPath, type Path, valueAt } from '../../protocol/path.js'
import { shorten } from '../../protocol/text.js'
import type { LookupResult } from './result.js'

const MAX_FACT_LENGTH = 500

/** Null where the answer has no such value. That must stay unchanged too: a refund's date may appear later. */
function jsonAt(answer: Json, path: Path): string | null {
  const value = valueAt(answer, path)
  if (value === AMBIGUOUS) throw new Refusal('upstream_failed', `spelled ${formatPath(path)} in another case`)
  return typeof value === 'symbol' ? null : normalize(value)
}

function factsIn(answer: Json, { show, unchanged }: Lookup, masks: Masks): LookupResult {
  // The rule's paths lead into a call's arguments, and mean nothing in an answer.
  const { answer: masked = null } = mask({ answer }, { ...masks, paths: [], reveal: [] }).value as JsonObject
  const facts = show.map(({ label, value }) => ({
    label,
    value: shorten(joined(fill(value, masked)), MAX_FACT_LENGTH),
    isBound: false,
  }))
  for (const path of unchanged) {
    const json = jsonAt(masked, path) ?? '(missing)'
    if (json.length > MAX_FACT_LENGTH)
      return { error: `gave a value at ${formatPath(path)} that is too long to show` }
    const alone = show.findIndex(({ value: [only, ...more] }) => {
      return typeof only === 'object' && more.length === 0 && isDeepStrictEqual(only.path, path)
    })
    const shown = facts[alone]
    if (shown && !shown.value.includes('…')) shown.isBound = true
    else facts.push({ label: formatPath(path), value: json, isBound: true })
  }
  return { facts, boundHash: sha256(JSON.stringify(unchanged.map((path) => jsonAt(answer, path)))) }
}

export function readAnswer({
  text,
  lookup,
  masks,
}: {
  text: string
  lookup: Lookup
  masks: Masks
}): LookupResult {
  try {
    return factsIn(parseJson(text), lookup, masks)
  } catch (error) {
    if (!(error instanceof Refusal)) throw error
    // The parser's message can quote the answer.
    return { error: error.code === 'upstream_failed' ? error.message : 'did not answer with valid JSON' }
  }
}
