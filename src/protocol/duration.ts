const UNIT_SECONDS: Record<string, number> = { s: 1, m: 60, h: 3600, d: 86_400 }

export const DURATION_PATTERN = /^(\d{1,9})([smhd])$/

/** `90s`, `15m`, `1h` or `7d` in seconds; NaN for anything else. */
export function durationSeconds(text: string): number {
  const [, count, unit = ''] = DURATION_PATTERN.exec(text) ?? []
  return Number(count) * (UNIT_SECONDS[unit] ?? Number.NaN)
}

/** Seconds in the largest unit that divides them, as `durationSeconds` reads it. */
export function formatDuration(seconds: number): string {
  const [unit = 's', size = 1] =
    Object.entries(UNIT_SECONDS).findLast(([, each]) => seconds % each === 0) ?? []
  return `${seconds / size}${unit}`
}
