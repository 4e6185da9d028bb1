// Who is asking: the session behind a request, and the cookies that carry it.
import type { CookieOptions, Request, RequestHandler, Response } from 'express'
import { Refusal } from '../protocol/errors.js'
import { sha256 } from '../protocol/ids.js'
import type { Role } from '../protocol/workspace.js'
import { requireRole, unauthorized } from '../workspaces/keyring.js'
import { resumeSession, type Session } from '../workspaces/sessions.js'
import { fieldsOf, orRefusal } from './forms.js'
import type { ConsoleServices } from './services.js'

const NOTICE_COOKIE = 'holdpoint_notice'
const NOTICE_OPTIONS: CookieOptions = { httpOnly: true, sameSite: 'strict', path: '/console', maxAge: 60_000 }

export interface Visit extends Session {
  /** Goes into every form. Only the holder of the session's token can compute it. */
  formToken: string
  /** What the form that led here achieved. */
  notice: string | undefined
}

interface SessionCookie {
  name: string
  options: CookieOptions
}

/** Lax, so that a link on a Slack card opens signed in. The prefix keeps sibling hosts from setting it. */
export function sessionCookie(publicUrl: string | undefined): SessionCookie {
  const secure = publicUrl?.startsWith('https:') ?? false
  return {
    name: `${secure ? '__Host-' : ''}holdpoint_session`,
    options: { httpOnly: true, sameSite: 'lax', secure, path: secure ? '/' : '/console' },
  }
}

export function sessionTokenOf(request: Request, publicUrl: string | undefined): string {
  return fieldsOf(request.cookies)[sessionCookie(publicUrl).name] ?? ''
}

export function requireSession({ store, keyring, publicUrl }: ConsoleServices): RequestHandler {
  return async (request, response, next) => {
    const token = sessionTokenOf(request, publicUrl)
    const session = await orRefusal(() => resumeSession(store.db, keyring, token))
    if (session instanceof Refusal) {
      const query: Record<string, string> =
        request.method === 'POST' ? { unsaved: 'true' } : { next: request.originalUrl }
      return response.redirect(303, `/console/sign-in?${new URLSearchParams(query)}`)
    }
    const notice = takeNotice(request, response)
    response.locals.visit = { ...session, formToken: sha256(`form ${token}`), notice } satisfies Visit
    next()
  }
}

export const visitOf = (response: Response): Visit | undefined => response.locals.visit

/** The visit, if its key may act as `role`. Throws `forbidden`. */
export function admit(response: Response, role: Role): Visit {
  const visit = visitOf(response)
  if (!visit) throw unauthorized()
  requireRole(visit.principal, role)
  return visit
}

/** The notice travels in a cookie rather than the URL, so that no link can fake one. */
export function redirectWithNotice(response: Response, path: string, notice: string): void {
  response.cookie(NOTICE_COOKIE, `${path}\n${notice}`, NOTICE_OPTIONS).redirect(303, path)
}

/** A notice is shown once, and only on the page that it was left for. */
function takeNotice(request: Request, response: Response): string | undefined {
  const [path, notice] = fieldsOf(request.cookies)[NOTICE_COOKIE]?.split('\n') ?? []
  if (path !== request.originalUrl) return undefined
  response.clearCookie(NOTICE_COOKIE, NOTICE_OPTIONS)
  return notice
}
