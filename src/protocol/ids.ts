import { hash, randomBytes, randomUUID } from 'node:crypto'

export const ID_PATTERN = /^[0-9a-f]{24}$/

/** 96 random bits: those of a UUID that have no version in them, since Node draws UUIDs in bulk. */
export function newId(): string {
  const uuid = randomUUID()
  return uuid.slice(0, 8) + uuid.slice(9, 13) + uuid.slice(24)
}

/** 256 random bits, safe in a URL, a header and a shell. */
export function newSecret(): string {
  return randomBytes(32).toString('hex')
}

export function sha256(text: string): string {
  return hash('sha256', text)
}
