import { Refusal } from './errors.js'

const INVISIBLE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu

const escapeUnit = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`

/** Writes invisible, bidirectional and control characters as `\uXXXX`, so that a reader sees them. */
export function visible(text: string): string {
  return text.replace(INVISIBLE, (character) => character.split('').map(escapeUnit).join(''))
}

/** Like `visible`, but line breaks stay line breaks. */
export function visibleLines(text: string): string {
  return text.split('\n').map(visible).join('\n')
}

/** At most `max` UTF-16 units, ending in an ellipsis if anything was left out. */
export function shorten(text: string, max: number): string {
  return text.length <= max ? text : `${text.slice(0, max - 1).replace(/[\ud800-\udbff]$/, '')}…`
}

export function plural(count: number, noun: string): string {
  return `${count.toLocaleString('en-US')} ${noun}${count === 1 ? '' : 's'}`
}

const utf8 = new TextDecoder('utf-8', { fatal: true })

/** Decodes strictly: a replaced byte would make two different inputs look the same. */
export function decodeText(bytes: Uint8Array, what: string): string {
  try {
    return utf8.decode(bytes)
  } catch {
    throw new Refusal('invalid_request', `${what} is not valid UTF-8; save or send it as UTF-8`)
  }
}
