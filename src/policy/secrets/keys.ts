export const DEFAULT_REDACT_KEYS = [
  'password',
  'secret',
  'token',
  'api_key',
  'authorization',
  'private_key',
  'cookie',
  'passwd',
  'credentials',
  'cvv',
  'pin',
  'ssn',
]

/** A name this long does not end another word by chance, so it matches without a word break, as in `PGPASSWORD`. */
const UNMISTAKABLE_LENGTH = 8
const SEPARATORS = /[^\p{L}\p{N}]+/gu
const WORD_BREAK = /[^\p{L}\p{N}]+|(?<=[\p{Ll}\p{N}])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll})/u

const squash = (name: string): string => name.replace(SEPARATORS, '').toLowerCase() || name

/** A test of whether a key's last words spell one of `names`, in any case and with any separators. */
export function compileKeys(names: string[]): (key: string) => boolean {
  const endings = names.map(squash)
  return (key) => {
    const letters = squash(key)
    return endings.some((ending) => {
      if (!letters.endsWith(ending)) return false
      if (letters === ending || ending.length >= UNMISTAKABLE_LENGTH) return true
      const words = key.split(WORD_BREAK)
      let length = 0
      while (length < ending.length && words.length) length += words.pop()?.length ?? 0
      return length === ending.length
    })
  }
}
