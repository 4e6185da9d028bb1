// From an upstream to the fields of its form, and from those fields to a request.
import { durationSeconds, formatDuration } from '../../../protocol/duration.js'
import { isModelKind, type UpstreamView } from '../../../protocol/schemas/upstream.js'
import { InvalidFields } from '../../../protocol/validate.js'
import type { Fields } from '../forms/fields.js'

/** These fields are never written back into a page. After a refusal they must be typed again, or given up. */
export const SECRETS = { headers: 'the headers', client_secret: 'the client secret' }
const OAUTH_SETTINGS = ['token_url', 'client_id', 'scope', 'audience'] as const

export const durationText = (seconds: number): string => (seconds ? formatDuration(seconds) : '0s')

/** Null, for an empty field, resets the setting. A bare number is seconds. */
function secondsOf(typed: Fields, field: string): number | null {
  const text = typed[field]?.replaceAll(' ', '').toLowerCase()
  if (!text) return null
  const seconds = /^\d+(?:\.\d+)?s?$/.test(text) ? Number.parseFloat(text) : durationSeconds(text)
  if (seconds <= 3600) return seconds
  throw new InvalidFields([{ field, message: 'must be a duration such as 45s or 5m, and 1h at most' }])
}

function pricesOf(text = ''): UpstreamView['prices'] {
  const prices = new Map<string, { input: number; output: number }>()
  for (const [index, line] of text.split('\n').entries()) {
    const words = line.trim().split(/\s+/)
    if (!words[0]) continue
    const [input, output] = words.splice(-2).map((word) => Number(word.replace(/^\$(?=.)/, '')))
    const model = words.join(' ')
    const refuse = (fault: string): InvalidFields =>
      new InvalidFields([{ field: 'prices', message: `line ${index + 1} ${fault}` }])
    if (!model || input === undefined || output === undefined || !(input >= 0 && output >= 0))
      throw refuse('must be a model and two prices, such as: my-model 2.5 10')
    if (prices.has(model)) throw refuse('repeats a model')
    prices.set(model, { input, output })
  }
  return Object.fromEntries(prices)
}

export function fieldsFor(stored: UpstreamView): Fields {
  const { name, kind, url, oauth } = stored
  return {
    ...{ name, kind, url, ...oauth },
    agents: stored.agents.join(', '),
    wait_seconds: durationText(stored.wait_seconds),
    timeout_seconds: durationText(stored.timeout_seconds),
    on_refusal: stored.on_refusal,
    prices: Object.entries(stored.prices)
      .map(([model, { input, output }]) => `${model} ${input} ${output}`)
      .join('\n'),
    shown_updated_at: stored.updated_at,
  }
}

function headerChangesOf(typed: Fields, stored: UpstreamView | undefined): Record<string, string | null> {
  const lines = typed.headers?.split('\n').filter((line) => line.trim()) ?? []
  const added = lines.map((line): [string, string] => {
    const [, name, value = ''] = /^\s*([^\s:]+)\s*:(.*)$/.exec(line) ?? []
    if (!name)
      throw new InvalidFields([{ field: 'headers', message: 'must be one to a line, as Name: value' }])
    return [name, value]
  })
  const names = new Set(added.map(([name]) => name.toLowerCase()))
  if (names.size < added.length)
    throw new InvalidFields([{ field: 'headers', message: 'must each be given once' }])
  const removed =
    stored?.header_names.filter((name) => typed[`remove_header_${name}`] && !names.has(name.toLowerCase())) ??
    []
  return Object.fromEntries([...removed.map((name) => [name, null]), ...added])
}

/** Undefined keeps the stored client, and null removes it. */
function oauthOf(typed: Fields, stored: UpstreamView | undefined): object | null | undefined {
  if (typed.remove_oauth && !typed.client_secret) return null
  const isBlank = OAUTH_SETTINGS.every((name) => !typed[name])
  const isUnchanged = OAUTH_SETTINGS.every((name) => typed[name] === stored?.oauth?.[name])
  if (!typed.client_secret && (isBlank || isUnchanged)) return undefined
  return Object.fromEntries([...OAUTH_SETTINGS, 'client_secret'].map((name) => [name, typed[name]]))
}

export function requestOf(typed: Fields, stored: UpstreamView | undefined): object {
  const missing = Object.keys(SECRETS).filter((field) => typed[`retype_${field}`] && !typed[field])
  if (missing.length)
    throw new InvalidFields(missing.map((field) => ({ field, message: 'must be typed again' })))
  return {
    kind: typed.kind,
    url: typed.url,
    header_changes: headerChangesOf(typed, stored),
    oauth: oauthOf(typed, stored),
    agents: typed.agents?.split(',').filter((glob) => glob.trim()) ?? (stored && []),
    wait_seconds: secondsOf(typed, 'wait_seconds'),
    timeout_seconds: secondsOf(typed, 'timeout_seconds'),
    ...(isModelKind(typed.kind) && { on_refusal: typed.on_refusal, prices: pricesOf(typed.prices) }),
  }
}
