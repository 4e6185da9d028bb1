// Data about a person. None of these is masked unless the policy asks.
import { type Detector, matchesOf, matching, type Span } from './detector.js'

export const email = matching(/(?<![\p{L}\p{N}_.%+-])[\p{L}\p{N}_.%+-]+@(?:[\p{L}\p{N}-]+\.)+\p{L}{2,}/gu)

export const ssnUs = matching(/(?<![\w-])(?!000|666|9)\d{3}-(?!00)\d\d-(?!0000)\d{4}(?!-?\w)/g)

// Only the first digit is consumed, so a number that fails the check cannot hide one that overlaps it.
const CARD = /(?<!\w|\d\.)(?=(\d{13,19}|\d{4}([ -])(?:\d{4}\2\d{4}\2\d{4}|\d{6}\2\d{4,5}))(?!\w))[2-6]/g

export const creditCard: Detector = (text) =>
  matchesOf(CARD, text).flatMap(({ index, 1: number = '' }): Span[] =>
    passesLuhn(number.replace(/\D/g, '')) ? [[index, index + number.length]] : [],
  )

function passesLuhn(digits: string): boolean {
  const weighted = [...digits].reverse().map((digit, place) => Number(digit) * (place % 2 ? 2 : 1))
  return weighted.reduce((sum, value) => sum + (value > 9 ? value - 9 : value), 0) % 10 === 0
}
