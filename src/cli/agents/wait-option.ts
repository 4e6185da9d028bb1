import { InvalidArgumentError, Option } from 'commander'
import { durationSeconds } from '../../protocol/duration.js'

const MAX_SECONDS = durationSeconds('7d')

/** `--wait`, parsed into seconds. */
export function waitOption(description: string, byDefault: string): Option {
  return new Option('--wait <duration>', description)
    .default(durationSeconds(byDefault), byDefault)
    .argParser((text) => {
      const seconds = durationSeconds(text)
      if (seconds <= MAX_SECONDS) return seconds
      throw new InvalidArgumentError('Use a duration such as 45s, 9m or 1h, up to 7d.')
    })
}
