import { shorten, visible } from '../../../protocol/text.js'

const UNITS: [name: string, seconds: number][] = [
  ['d', 86_400],
  ['h', 3600],
  ['min', 60],
]

/** A message of the API, which starts in lower case, as a sentence. */
export function sentence(message: string): string {
  const startsWithField = /^\w+:/.test(message)
  return `${startsWithField ? message : message.replace(/^./, (first) => first.toUpperCase())}.`
}

/** Untrusted text on one line of a list. */
export const brief = (text: string, max: number): string => shorten(visible(shorten(text, max)), max)

export function duration(seconds: number): string {
  const [name, size] = UNITS.find(([, size]) => seconds >= 1.5 * size) ?? ['s', 1]
  return `${Math.max(0, Math.round(seconds / size))} ${name}`
}

export const utc = (time: Date | string): string =>
  `${new Date(time).toISOString().slice(0, 19).replace('T', ' ')} UTC`

/** Rounding never turns "almost all" into 100%, or "almost none" into 0%. */
export function percent(share: number): string {
  const rounded = Math.round(100 * share)
  if (rounded === 100 && share < 1) return '>99%'
  return rounded === 0 && share > 0 ? '<1%' : `${rounded}%`
}

export const number = (value: number): string => value.toLocaleString('en-US')
