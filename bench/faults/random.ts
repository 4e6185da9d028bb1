import { createHash } from 'node:crypto'

/** The same seed makes the same choices. How they interleave is up to the machine. */
export function createRandom(seed) {
  let count = 0
  const fraction = () => createHash('sha256').update(`${seed} ${count++}`).digest().readUInt32BE() / 2 ** 32
  return {
    chance: (probability) => fraction() < probability,
    upTo: (max) => Math.floor(fraction() * max),
    pick: (items) => items[Math.floor(fraction() * items.length)],
  }
}
