import { type Detector, matchesOf, PLAIN_WORD, type Span, spanOf } from './detector.js'

const CREDENTIALS = /:\/\/[^\s:/?#'"]*:([^\s/?#'"]+)(?=@)/g
const PASSWORD = new RegExp(`^(?!\\$[A-Z_]+$)${PLAIN_WORD.source}`)

export const urlPassword: Detector = (text) =>
  matchesOf(CREDENTIALS, text).flatMap((match): Span[] => {
    const [start] = spanOf(match)
    const password = PASSWORD.exec(match[1] ?? '')?.[0]
    return password ? [[start, start + password.length]] : []
  })
