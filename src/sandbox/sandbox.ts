// A stand-in for Slack's side, on the server's own listener: the real Bolt app posts to it and gets its
// signed clicks. It can approve, so everything here needs a token that is made at start-up.
import express, { type Request, type RequestHandler, Router } from 'express'
import { Refusal } from '../protocol/errors.js'
import { newSecret } from '../protocol/ids.js'
import { sameSecret } from '../protocol/signature.js'
import { findButton } from './blocks.js'
import { pathOf, renderPage, type Visit } from './page.js'
import { createSender } from './payloads.js'
import { addMessage, createTeam, SANDBOX_CHANNEL, USERS } from './team.js'
import { callMethod } from './web-api.js'

type Form = Record<string, string | undefined>

interface Sandbox {
  router: Router
  pageUrl: string
  /** The settings that point the Bolt app at it. */
  slack: { apiUrl: string; botToken: string; signingSecret: string; channel: string }
}

const needsLink = (): Refusal =>
  new Refusal('unauthorized', 'open the sandbox with the link that the server printed when it started')

export function createSandbox(serverUrl: string): Sandbox {
  const [token, botToken, signingSecret] = [newSecret().slice(0, 32), `xoxb-${newSecret()}`, newSecret()]
  const base = `/sandbox/${token}`
  const team = createTeam()
  const sender = createSender(
    `${serverUrl}/slack/events`,
    signingSecret,
    (user) => `${serverUrl}${base}/respond?user=${user}`,
  )
  const form = express.urlencoded({ limit: '1mb' })
  const router = Router()

  const visitOf = ({ query }: Request): Visit => ({
    team,
    base,
    user: Object.keys(USERS).find((id) => id === query.user) ?? 'U0ADMIN',
    tab: query.tab === 'home' ? 'home' : 'channel',
  })
  /** Does something as the visiting user, then shows the page again. */
  const acting =
    (act: (user: string, fields: Form) => unknown): RequestHandler =>
    async (request, response) => {
      const visit = visitOf(request)
      await act(visit.user, request.body ?? {})
      response.redirect(303, pathOf(visit))
    }

  router.post('/sandbox/api/:method', form, (request, response) => {
    if (!sameSecret(request.get('authorization') ?? '', `Bearer ${botToken}`)) throw needsLink()
    const result = callMethod(team, request.params.method, request.body ?? {})
    response.json({ ok: !('error' in result), ...result })
  })

  router.use('/sandbox{/:token}', (request, response, next) => {
    if (!sameSecret(request.params.token ?? '', token)) throw needsLink()
    response.set({ 'Referrer-Policy': 'no-referrer', 'X-Frame-Options': 'DENY' })
    next()
  })

  router.get('/sandbox/:token', (request, response) => {
    response.type('html').send(renderPage(visitOf(request)))
  })
  router.get('/sandbox/:token/revision', (_request, response) => {
    response.type('text').send(String(team.revision))
  })
  router.post('/sandbox/:token/respond', express.json(), (request, response) => {
    const { text, blocks } = request.body ?? {}
    addMessage(team, { channel: SANDBOX_CHANNEL, text: String(text), blocks, onlyFor: visitOf(request).user })
    response.end()
  })

  function click(user: string, { place, press }: Form): unknown {
    const message = team.messages.find(({ ts }) => ts === place)
    const view = (place === 'home' ? team.homes : team.modals).get(user)
    const button = findButton((message ?? view)?.blocks, press)
    const where = message ? { message } : view && { view }
    return button && where && sender.click(user, button, where)
  }

  async function submit(user: string, typed: Form): Promise<void> {
    const open = team.modals.get(user)
    if (!open) return
    const { view, errors } = await sender.submit(user, open, typed)
    if (view || errors) team.modals.set(user, { ...(view ?? open), id: user, errors })
    else team.modals.delete(user)
  }

  const command = (user: string, { text }: Form): unknown =>
    sender.command(user, String(text).replace(/^\/holdpoint/, ''))

  router.post('/sandbox/:token/click', form, acting(click))
  router.post('/sandbox/:token/submit', form, acting(submit))
  router.post('/sandbox/:token/command', form, acting(command))
  router.post(
    '/sandbox/:token/close',
    acting((user) => team.modals.delete(user)),
  )
  router.get('/sandbox/:token/open-home', acting(sender.openHome))

  return {
    router,
    pageUrl: serverUrl + base,
    slack: { apiUrl: `${serverUrl}/sandbox/api/`, botToken, signingSecret, channel: SANDBOX_CHANNEL },
  }
}
