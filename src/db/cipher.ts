import { createCipheriv, createDecipheriv, hkdfSync } from 'node:crypto'
import { newId } from '../protocol/ids.js'

const IV_BYTES = 12
const TAG_BYTES = 16

/** AES-256-GCM. `place` says where a value belongs, so that it cannot be moved to another row. */
export interface Cipher {
  seal: (text: string, place: string) => string
  open: (sealed: string, place: string) => string
  /** A secret for another purpose that every replica agrees on. */
  derive: (purpose: string) => string
}

export function createCipher(hexKey: string): Cipher {
  const key = Buffer.from(hexKey, 'hex')
  return {
    seal(text, place) {
      const iv = Buffer.from(newId(), 'hex')
      const cipher = createCipheriv('aes-256-gcm', key, iv).setAAD(Buffer.from(place))
      return Buffer.concat([iv, cipher.update(text), cipher.final(), cipher.getAuthTag()]).toString('base64')
    },
    open(sealed, place) {
      const bytes = Buffer.from(sealed, 'base64')
      const decipher = createDecipheriv('aes-256-gcm', key, bytes.subarray(0, IV_BYTES))
      decipher.setAAD(Buffer.from(place)).setAuthTag(bytes.subarray(-TAG_BYTES))
      return Buffer.concat([
        decipher.update(bytes.subarray(IV_BYTES, -TAG_BYTES)),
        decipher.final(),
      ]).toString()
    },
    derive: (purpose) => Buffer.from(hkdfSync('sha256', key, '', purpose, 32)).toString('hex'),
  }
}
