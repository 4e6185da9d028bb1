// Each form is tried after a refusal, with only part of it changed, and when it has gone stale.
import { expect, test } from 'vitest'
import { FIREWALL } from '../../support/api.js'
import { useHoldpoint } from '../../support/holdpoint.js'
import { signIn, wordsOf } from './visitor.js'

const app = await useHoldpoint()

async function setUp(policy?) {
  const workspace = await app.workspace(policy)
  return { workspace, admin: await signIn(app, workspace.admin) }
}

/** What a browser would send for the form that contains `marker`, if nothing in it were touched. */
function formOf({ html }, marker) {
  const form = html
    .split('<form')
    .find((each) => each.split('</form>')[0].includes(marker) && each.includes('form_id'))
  const inputs = form
    .split('</form>')[0]
    .match(/<input[^>]*>/g)
    .filter((input) => !/checkbox/.test(input) || /checked/.test(input))
  return Object.fromEntries(
    inputs.map((input) => [/name="([^"]*)"/.exec(input)?.[1], /value="([^"]*)"/.exec(input)?.[1] ?? '']),
  )
}

test.each([
  ['channel', 'slack_channel', 'C0THEIRS', 'C0MINE'],
  ['retention', 'retention_days', 40, 50],
  ['event_retention', 'event_retention_days', 40, 50],
])('a stale %s form undoes nothing, and saves when it is sent again', async (change, field, theirs, mine) => {
  const { workspace, admin } = await setUp()
  const save = (page, typed = {}) =>
    admin.post('/console/settings', { ...formOf(page, `value="${change}"`), change, ...typed })
  const stored = async () => (await workspace.ok('GET', `${FIREWALL}/settings`))[field]
  const stale = await admin.get('/console/settings')
  await workspace.setSettings({ [field]: theirs })
  const refused = await save(stale, { [field]: mine })
  expect([refused.status, await stored()]).toEqual([409, theirs])
  expect(wordsOf(refused)).toContain(`changed this setting to ${theirs}`)
  await save(refused)
  expect(await stored()).toBe(mine)
})

test('a refused form says that its secret was not kept, and never shows it', async () => {
  const { admin } = await setUp()
  const secret = await admin.post('/console/settings', { change: 'secret', secret: 'too-short' })
  expect(wordsOf(secret)).toContain('Type it again')
  const webhook = await admin.post('/console/webhooks', { url: 'https://me:too-short@127.0.0.1/hook' })
  for (const { status, html } of [secret, webhook])
    expect([status, html.includes('too-short')]).toEqual([422, false])
})

test('an edit that moves a call under an irreversible rule asks for confirmation', async () => {
  const large = { args_match: { clauses: [{ path: '$.amount', op: 'gt', value: 100 }] } }
  const { workspace, admin } = await setUp({
    rules: [
      { verdict: 'pending_approval', reversibility: 'irreversible', ...large },
      { verdict: 'pending_approval', review: { editable: ['$.amount'] } },
    ],
  })
  const agent = await workspace.agent()
  const id = await agent.hold({ tool_name: 'refund', arguments: { amount: 5 } })
  const path = `/console/approvals/${id}/edit`
  const asked = await admin.post(path, { value_0: '500' })
  expect(wordsOf(asked)).toMatch(/marks the call as irreversible.*Approve anyway/)
  expect((await agent.poll(id)).state).toBe('pending')
  await admin.post(`${path}?confirmed=true`, formOf(asked, 'value_0'))
  expect((await agent.poll(id)).amendment.changes).toEqual([{ path: '$.amount', value: 500 }])
})

test('every page says when shadow mode is on', async () => {
  const { workspace, admin } = await setUp({ shadow_mode: true })
  for (const page of ['approvals', 'keys'])
    expect(wordsOf(await admin.get(`/console/${page}`))).toContain('Shadow mode is on')
  await workspace.setPolicy({})
  expect(wordsOf(await admin.get('/console/approvals'))).not.toContain('Shadow mode')
})
