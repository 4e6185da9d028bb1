import { hash, randomBytes } from 'node:crypto'

export const ID_PATTERN = /^[0-9a-f]{24}$/

export function newId(): string {
  return randomBytes(12).toString('hex')
}

/** 256 random bits, safe in a URL, a header and a shell. */
export function newSecret(): string {
  return randomBytes(32).toString('hex')
}

export function sha256(text: string): string {
  return hash('sha256', text)
}
