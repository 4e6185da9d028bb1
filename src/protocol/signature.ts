import { createHmac, timingSafeEqual } from 'node:crypto'
import { sha256 } from './ids.js'

/** The value of the signature header. It covers the id, so it fits one approval only. */
export function signCallback(secret: string, approvalId: string, body: string | Uint8Array): string {
  return `sha256=${createHmac('sha256', secret).update(`${approvalId}\n`).update(body).digest('hex')}`
}

/** Compares in constant time, whatever the lengths. */
export function sameSecret(a: string, b: string): boolean {
  return timingSafeEqual(Buffer.from(sha256(a)), Buffer.from(sha256(b)))
}
