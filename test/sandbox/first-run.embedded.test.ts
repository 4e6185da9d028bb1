import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { apiAt } from '../support/api.js'
import { scratchDir } from '../support/database.js'
import { holdpoint, serve } from '../support/process.js'

test('with no settings it starts a sandbox, which needs its token, shows cards as text and decides', async () => {
  const cwd = scratchDir()
  const start = async () => {
    const server = await serve({ PORT: '0' }, cwd)
    await expect.poll(() => server.output.stdout).toMatch('/sandbox/')
    return { ...server, page: /http\S+\/sandbox\/\w+/.exec(server.output.stdout)[0] }
  }
  const first = await start()
  const token = (
    await holdpoint(['keys', 'create', 'first-agent', '--role', 'gateway'], { cwd })
  ).stdout.trim()
  const id = await first
    .agentWith({ token })
    .hold({ tool_name: 'db.write', arguments: { sql: '<img src=x>' } })
  await expect.poll(async () => (await fetch(first.page)).text()).toContain(id)
  expect(first.output.stdout).not.toContain(readFileSync(join(cwd, '.holdpoint/admin-token'), 'utf8').trim())
  await first.kill('SIGTERM')

  const { page, url } = await start()
  const html = async () => (await fetch(page)).text()
  await expect.poll(html, { message: 'a pending card is posted again after a restart' }).toContain(id)
  expect(await html()).toMatch(/This is not Slack.*&lt;img src=x>/s)
  const body = new URLSearchParams({
    surface: /name="surface" value="([\d.]+)"/.exec(await html())[1],
    press: `approve ${id}`,
  })
  const click = (base, user) => fetch(`${base}/click?user=${user}`, { method: 'POST', body })
  const refused = [
    await fetch(`${url}/sandbox`),
    await click(`${url}/sandbox/wrong`, 'U0ADMIN'),
    await fetch(`${url}/sandbox/api/auth.test`, { method: 'POST' }),
  ]
  expect(refused.map(({ status }) => status)).toEqual([401, 401, 401])
  expect(await (await click(page, 'U0GUEST')).text()).toContain('guests cannot decide')
  await click(page, 'U0ADMIN')
  expect(
    (
      await apiAt(() => url)
        .agentWith({ token })
        .poll(id)
    ).state,
  ).toBe('approved')
})

test('demo --auto runs the whole story, whatever .env says', async () => {
  const cwd = scratchDir()
  writeFileSync(join(cwd, '.env'), 'DATABASE_URL=not-for-the-demo\n')
  expect(await holdpoint(['demo', '--auto'], { cwd })).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/held.*approved.*wrote one row.*replay was held again/s),
  })
})
