import { describe, expect, test } from 'vitest'
import { startServer } from '../../../src/server/server.js'
import { parseSettings } from '../../../src/server/settings.js'
import { ROOT, someCall } from '../../support/api.js'
import { POSTGRES_URL } from '../../support/database.js'
import { useHoldpoint } from '../../support/holdpoint.js'
import { signIn, visitorAt, wordsOf } from './visitor.js'

const PUBLIC_URL = 'https://holdpoint.example.com'
const ARGUMENT = 'an-argument-for-reviewers-only'

const app = await useHoldpoint({ PUBLIC_URL })
const stranger = visitorAt(app.url)
const agent = await app.agent()
const id = await agent.hold(someCall({ arguments: { sql: ARGUMENT } }))
const APPROVAL = `/console/approvals/${id}`
const signInAs = async (role) => signIn(app, (await app.key(role)).token)

const PAGES = {
  '/console/approvals': 'developer',
  [APPROVAL]: 'developer',
  '/console/overview': 'developer',
  '/console/events': 'developer',
  [`/console/events?call=${id}`]: 'developer',
  '/console/policy': 'viewer',
  '/console/policy/versions/1': 'viewer',
  '/console/keys': 'admin',
  '/console/settings': 'viewer',
}

const FORMS = [
  [APPROVAL, { decision: 'approved' }, 'developer'],
  ['/console/policy', { policy: 'default_verdict: allow', base: '1', intent: 'check' }, 'developer'],
  ['/console/policy', { policy: 'default_verdict: allow', base: '1', intent: 'save' }, 'admin'],
  ['/console/keys', { name: 'extra', role: 'admin' }, 'admin'],
  [`/console/keys/${agent.keyId}/revoke`, {}, 'admin'],
  ['/console/settings', { change: 'no_secret' }, 'admin'],
]

/** Every change is an event, so an unchanged log means that nothing changed. */
async function expectNoChange(attempt) {
  const before = await app.events()
  await attempt()
  expect(await app.events()).toEqual(before)
}

describe('who sees what', () => {
  test('a signed-out visitor is sent to sign in, from every page and form', async () => {
    for (const path of Object.keys(PAGES)) {
      const page = await stranger.get(path)
      expect(page.location).toBe(`/console/sign-in?next=${encodeURIComponent(path)}`)
      expect(page.html).not.toContain(ARGUMENT)
    }
    await expectNoChange(async () => {
      for (const [path, fields] of FORMS) {
        expect((await stranger.post(path, fields)).location).toBe(
          `/console/sign-in?next=${encodeURIComponent(path)}&unsaved=true`,
        )
      }
    })
  })

  test('a viewer reads the policy and settings, changes nothing and never sees arguments', async () => {
    const viewer = await signInAs('viewer')
    expect((await viewer.get('/console')).location).toBe('/console/policy')
    for (const [path, role] of Object.entries(PAGES)) {
      const page = await viewer.get(path)
      expect(page.status, path).toBe(role === 'viewer' ? 200 : 403)
      expect(page.html).not.toContain(ARGUMENT)
    }
    await expectNoChange(async () => {
      for (const [path, fields] of FORMS) {
        const page = await viewer.post(path, fields)
        expect(page.status, path).toBe(403)
        expect(page.html).not.toContain(ARGUMENT)
      }
    })
  })

  test("a developer sees arguments, but not the admin's pages and forms", async () => {
    const developer = await signInAs('developer')
    expect((await developer.get(APPROVAL)).html).toContain(ARGUMENT)
    expect((await developer.get('/console/events')).html).toContain(ARGUMENT)
    for (const [path, role] of Object.entries(PAGES)) {
      expect((await developer.get(path)).status, path).toBe(role === 'admin' ? 403 : 200)
    }
    await expectNoChange(async () => {
      for (const [path, fields] of FORMS.filter(([, , role]) => role === 'admin')) {
        expect((await developer.post(path, fields)).status, path).toBe(403)
      }
    })
  })

  test("another workspace's admin finds no trace of a call, and cannot decide it", async () => {
    const outsider = await signIn(app, (await app.workspace()).admin)
    for (const path of Object.keys(PAGES)) {
      const { html } = await outsider.get(path)
      expect(html).not.toContain(ARGUMENT)
      expect(html).not.toContain(agent.name)
    }
    const unknown = await outsider.get(`/console/approvals/${'0'.repeat(24)}`)
    expect(unknown.status).toBe(404)
    await expectNoChange(async () => {
      expect((await outsider.get(APPROVAL)).html).toBe(unknown.html)
      expect((await outsider.post(APPROVAL, { decision: 'approved' })).html).toBe(unknown.html)
      expect((await outsider.post(APPROVAL, { decision: 'nonsense' })).html).toBe(unknown.html)
      expect((await outsider.post(`/console/keys/${agent.keyId}/revoke`)).status).toBe(404)
    })
  })

  test('pages may not be framed, cached or given inline script', async () => {
    const admin = await signIn(app, ROOT)
    for (const { headers } of [await stranger.get('/console/sign-in'), await admin.get(APPROVAL)]) {
      expect(headers.get('content-security-policy')).toMatch(/^default-src 'none'.*frame-ancestors 'none'/)
      expect(headers.get('content-security-policy')).not.toContain('unsafe')
      expect(headers.get('cache-control')).toBe('no-store')
    }
  })

  test("a Slack card links to its approval's page", async () => {
    expect(JSON.stringify(await app.card(id))).toContain(PUBLIC_URL + APPROVAL)
  })
})

describe('forms', () => {
  test("a form without its own session's token changes nothing", async () => {
    const [admin, other] = [await signIn(app, ROOT), await signIn(app, ROOT)]
    await expectNoChange(async () => {
      for (const [path, fields] of [...FORMS, ['/console/sign-out', {}]]) {
        for (const form_token of ['', other.formToken]) {
          expect((await admin.post(path, { ...fields, form_token })).status, path).toBe(403)
        }
      }
    })
  })

  test.each([
    [{ 'sec-fetch-site': 'cross-site' }],
    [{ 'sec-fetch-site': 'same-site' }],
    [{ origin: 'https://elsewhere.example.com' }],
    [{ origin: 'null' }],
  ])('a form sent with %j neither decides nor signs in', async (headers) => {
    const admin = await signIn(app, ROOT)
    expect((await admin.post(APPROVAL, { decision: 'approved' }, headers)).status).toBe(403)
    expect((await stranger.post('/console/sign-in', { key: ROOT }, headers)).status).toBe(403)
  })

  test('a form from the public address is accepted behind a proxy that rewrites Host', async () => {
    expect((await stranger.post('/console/sign-in', { key: ROOT }, { origin: PUBLIC_URL })).status).toBe(303)
  })

  test.each([
    ['/console/nothing', 404, 'No such page'],
    ['/console/approvals/%E0', 404, 'No such approval'],
    ['/console/approvals/%00', 404, 'No such approval'],
    ['/console/approvals?cursor=x', 422, 'cursor:'],
    ['/console/overview?period=forever', 422, 'period:'],
    ['/console/events?agent=%00', 422, 'agent:'],
    ['/console/events?since=soon', 422, 'since:'],
    ['/console/policy?from=99999999999', 404, 'No such policy version'],
  ])('%s is answered with %i and its cause', async (path, status, cause) => {
    const page = await (await signIn(app, ROOT)).get(path)
    expect(page.status).toBe(status)
    expect(wordsOf(page)).toContain(cause)
  })

  test('an oversized sign-in form is refused by its size', async () => {
    expect((await stranger.post('/console/sign-in', { key: 'x'.repeat(20_000) })).status).toBe(413)
  })
})

describe('sessions', () => {
  const isSignedIn = async (visitor) => (await visitor.get('/console/settings')).status === 200

  test('the cookie is hidden from scripts, bound to HTTPS, and stored only as a hash', async () => {
    const cookie = (await stranger.post('/console/sign-in', { key: ROOT })).headers.get('set-cookie')
    const [, token] = /^__Host-holdpoint_session=(\w{64});.* HttpOnly; Secure; SameSite=Lax$/.exec(cookie)
    expect(JSON.stringify(await app.query('select * from sessions'))).not.toContain(token)
  })

  test('a gateway key cannot sign in', async () => {
    const page = await stranger.post('/console/sign-in', { key: agent.token })
    expect([page.status, page.headers.get('set-cookie')]).toEqual([403, null])
    expect(page.html).not.toContain(agent.token)
  })

  test.each([
    [APPROVAL, APPROVAL],
    ['https://elsewhere.example.com/console/', '/console'],
    ['//elsewhere.example.com', '/console'],
    ['/console/..//elsewhere.example.com', '/console'],
  ])('signing in on the way to %s leads to %s', async (next, location) => {
    expect((await stranger.post('/console/sign-in', { key: ROOT, next })).location).toBe(location)
  })

  test.each([
    ['its key is revoked', ({ key }) => app.ok('DELETE', `/api/workspace/keys/${key.id}`)],
    [
      'its key expires',
      ({ key }) => app.query(`update keys set expires_at = now() - interval '1s' where id = '${key.id}'`),
    ],
    [
      'it is 12 hours old',
      () => app.query(`update sessions set expires_at = expires_at - interval '12h 1s'`),
    ],
    ['its holder signs out', ({ visitor }) => visitor.post('/console/sign-out')],
  ])('a session ends when %s', async (_when, end) => {
    const key = await app.key('developer')
    const visitor = await signIn(app, key.token)
    expect(await isSignedIn(visitor)).toBe(true)
    await end({ key, visitor })
    expect(await isSignedIn(visitor)).toBe(false)
  })

  test('a session that cannot be checked gets an error page, and decides nothing', async () => {
    const admin = await signIn(app, ROOT)
    await app.query('alter table sessions rename to out_of_reach')
    const page = await admin.post(APPROVAL, { decision: 'approved' })
    await app.query('alter table out_of_reach rename to sessions')
    expect(page.status).toBe(500)
    expect(wordsOf(page)).toContain(`Request ${page.headers.get('x-request-id')}`)
    expect((await app.approval(id)).state).toBe('pending')
  })

  test.runIf(POSTGRES_URL)('a session and its forms work on another replica', async ({ onTestFinished }) => {
    const { cookie, formToken } = await signIn(app, ROOT)
    const replica = await startServer(parseSettings(app.settings))
    onTestFinished(replica.stop)
    const held = await agent.hold()
    await visitorAt(() => replica.url, cookie, formToken).post(`/console/approvals/${held}`, {
      decision: 'rejected',
    })
    expect((await app.approval(held)).state).toBe('rejected')
  })

  test('past ten failures a wrong key gets 429, and a valid one still signs in', async () => {
    await app.restart()
    const answers = []
    for (let attempt = 0; attempt < 12; attempt++) {
      answers.push(await stranger.post('/console/sign-in', { key: `wrong-${attempt}` }))
    }
    expect(answers.map(({ status }) => status)).toEqual([...Array(10).fill(401), 429, 429])
    expect(answers[11].headers.get('retry-after')).toBe('60')
    expect(await isSignedIn(await signIn(app, ROOT))).toBe(true)
  })
})
