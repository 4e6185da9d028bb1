import { OutboundError, outboundErrorOf } from './outbound.js'

/** Reads a whole response as UTF-8. Rejects with an `OutboundError`, at once if it passes `maxBytes`. */
export async function readText(body: AsyncIterable<Buffer>, maxBytes: number): Promise<string> {
  const chunks: Buffer[] = []
  let size = 0
  try {
    for await (const chunk of body) {
      size += chunk.length
      if (size > maxBytes) throw tooLarge(maxBytes)
      chunks.push(chunk)
    }
  } catch (error) {
    throw outboundErrorOf(error)
  }
  return new TextDecoder().decode(Buffer.concat(chunks))
}

export function tooLarge(maxBytes: number): OutboundError {
  return new OutboundError(`sent a message larger than the limit of ${maxBytes / 1024 / 1024} MiB`, true)
}
