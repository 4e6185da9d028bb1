import { existsSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { chromium } from 'playwright-core'

const executablePath = process.env.PATH.split(delimiter)
  .map((directory) => join(directory, 'chromium'))
  .find((path) => existsSync(path))

/** In CI the browser tests always run, so that a missing Chromium fails them. */
export const runsBrowserTests = executablePath !== undefined || process.env.CI === 'true'

export function launchChromium() {
  if (!executablePath) throw new Error('the browser tests need `chromium` on PATH')
  const args = ['gpu', 'quic', 'background-networking', 'component-update', 'sync']
  return chromium.launch({ executablePath, args: args.map((feature) => `--disable-${feature}`) })
}
