import { existsSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { chromium } from 'playwright-core'
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest'

// The headless shell opens a page in a fraction of the full browser's time.
const executablePath = ['chromium-headless-shell', 'chromium']
  .flatMap((name) => process.env.PATH.split(delimiter).map((directory) => join(directory, name)))
  .find((path) => existsSync(path))

/** In CI the browser tests always run, so that a missing Chromium fails them. */
export const runsBrowserTests = executablePath !== undefined || process.env.CI === 'true'

function launchChromium() {
  if (!executablePath)
    throw new Error('the browser tests need `chromium-headless-shell` or `chromium` on PATH')
  const args = ['gpu', 'quic', 'background-networking', 'component-update', 'sync']
  return chromium.launch({ executablePath, args: args.map((feature) => `--disable-${feature}`) })
}

/** Starts one browser for a file. Returns a function that opens a page, whose script errors fail its test. */
export function useChromium() {
  let browser
  beforeAll(async () => {
    browser = await launchChromium()
  })
  afterAll(() => browser?.close())

  return async (options = {}) => {
    const context = await browser.newContext(options)
    context.setDefaultTimeout(20_000)
    const page = await context.newPage()
    const faults = []
    page.on('pageerror', ({ message }) => faults.push(message))
    page.on('console', (message) => /Content.Security/.test(message.text()) && faults.push(message.text()))
    onTestFinished(async () => {
      await context.close()
      expect(faults).toEqual([])
    })
    const button = (name, within = page) => within.getByRole('button', { name, exact: true })
    return {
      ...{ page, button },
      press: (name, within?) => button(name, within).click(),
      sees: (text) => expect.poll(() => page.innerText('body').catch(() => '')).toMatch(text),
      /** Clicks as a hand does: twice on the same pixel, whatever is there by then. */
      async doubleClick(target, gapMs) {
        await target.click({ trial: true })
        const { x, y } = await centreOf(target)
        await page.mouse.click(x, y)
        await page.waitForTimeout(gapMs)
        await page.mouse.click(x, y)
      },
    }
  }
}

export async function centreOf(target) {
  const { x, y, width, height } = await target.boundingBox()
  return { x: x + width / 2, y: y + height / 2 }
}

/** Runs in the page, and says whether this element lets a click pass through it. */
export const ignoresPointer = (element) => getComputedStyle(element).pointerEvents === 'none'

/** Starts one browser and one server for a file. Each test gets a workspace and a page of its own. */
export function useConsole(start) {
  const open = useChromium()
  let app
  beforeAll(async () => {
    app = await start()
  })
  afterAll(() => app?.stop())

  async function setUp(policy?, options = {}) {
    const workspace = await app.workspace(policy)
    const browser = await open({ baseURL: app.url(), ...options })
    const { page } = browser
    async function signIn() {
      await page.getByLabel('Key').fill(workspace.admin)
      await page.keyboard.press('Enter')
    }
    return {
      ...{ ...browser, app, workspace, agent: await workspace.agent(), signIn },
      async signInAt(path) {
        await page.goto(path)
        await signIn()
        await page.waitForURL(path)
      },
    }
  }
  return { setUp }
}
