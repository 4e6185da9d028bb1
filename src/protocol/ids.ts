import { hash, randomBytes } from 'node:crypto'

export const ID_PATTERN = /^[0-9a-f]{24}$/

export function newId(): string {
  return randomSlice(12).toString('hex')
}

/** 256 random bits, safe in a URL, a header and a shell. */
export function newSecret(): string {
  return randomBytes(32).toString('hex')
}

export function sha256(text: string): string {
  return hash('sha256', text)
}

let pool = Buffer.alloc(0)

/** Random bytes for an id or a nonce. Asking the system for a few at a time costs more than the rest of either. */
export function randomSlice(length: number): Buffer {
  if (pool.length < length) pool = randomBytes(4096)
  const slice = pool.subarray(0, length)
  pool = pool.subarray(length)
  return slice
}
