// Reading Block Kit in tests, and Slack's documented limits.

/** Every object inside a message or a view, in reading order. */
export function partsOf(value, type?) {
  if (typeof value !== 'object' || value === null) return []
  const inside = Object.values(value).flatMap((child) => partsOf(child, type))
  return !Array.isArray(value) && (!type || value.type === type) ? [value, ...inside] : inside
}

const textsOf = (value) => partsOf(value).flatMap(({ text }) => (typeof text === 'string' ? [text] : []))

export const textOf = (surface) => textsOf(surface.blocks).join('')
const preformatted = (surface, border) =>
  textsOf(partsOf(surface.blocks, 'rich_text_preformatted').filter((part) => part.border === border)).join('')
export const argumentsIn = (surface) => preformatted(surface, undefined)
export const passagesIn = (surface) => preformatted(surface, 1)
export const markupIn = (surface) =>
  [surface.text ?? '', ...textsOf(partsOf(surface.blocks, 'mrkdwn'))].join('\n')
export const buttonsOf = (surface) => partsOf(surface.blocks, 'button').map((button) => button.action_id)

const MAX_TEXT = { header: 150, section: 3000, button: 75 }

/** The error that Slack would answer a message or a view with, if any. */
export function limitBroken({ type, title, text = '', blocks = [] }) {
  const bytes = Buffer.byteLength(JSON.stringify(blocks))
  if (text.length > 4000) return 'msg_too_long'
  if (bytes > (type ? 250_000 : 13_000)) return type ? 'view_too_large' : 'msg_blocks_too_long'
  const isInvalid = (part) =>
    part.text?.text?.length > MAX_TEXT[part.type] ||
    (typeof part.text === 'string' &&
      (part.text === '' || part.text.length > 3000 || !part.text.isWellFormed())) ||
    (part.type === 'rich_text_preformatted' && textsOf(part).join('').length > 3000) ||
    part.elements?.length === 0
  const tooMany = blocks.length > (type ? 100 : 50)
  return tooMany || title?.text.length > 24 || partsOf(blocks).some(isInvalid) ? 'invalid_blocks' : undefined
}
