// This file finds the session behind a request, and sets the cookies that carry it.
import type { CookieOptions, Request, RequestHandler, Response } from 'express'
import { Refusal } from '../../protocol/errors.js'
import { sha256 } from '../../protocol/ids.js'
import type { Role } from '../../protocol/workspace.js'
import { requireRole, unauthorized } from '../../workspaces/keyring.js'
import { resumeSession, type Session } from '../../workspaces/sessions.js'
import { fieldsOf, orRefusal } from '../forms/fields.js'
import type { ConsoleServices } from '../services.js'

export const SIGN_IN_PATH = '/console/sign-in'
export const SIGN_OUT_PATH = '/console/sign-out'

const NOTICE_COOKIE = 'holdpoint_notice'
const NOTICE_OPTIONS: CookieOptions = { httpOnly: true, sameSite: 'strict', path: '/console', maxAge: 60_000 }

export interface ConsoleSession extends Session {
  /** Every form carries this. Only the holder of the session's token can compute it. */
  formToken: string
  /** What the form that led here achieved. */
  notice: string | undefined
}

interface SessionCookie {
  name: string
  options: CookieOptions
}

/** The cookie is lax, so that a card's link opens signed in. Its prefix keeps sibling hosts from setting it. */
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
    if (session instanceof Refusal) return response.redirect(303, signInPathFor(request))
    const [formToken, notice] = [sha256(`form ${token}`), takeNotice(request, response)]
    response.locals.session = { ...session, formToken, notice } satisfies ConsoleSession
    next()
  }
}

/** Signing in leads back to the page that was asked for, or to the page whose form was sent. */
function signInPathFor({ method, originalUrl }: Request): string {
  if (originalUrl === SIGN_OUT_PATH) return SIGN_IN_PATH
  const query = new URLSearchParams({ next: originalUrl })
  if (method === 'POST') query.set('unsaved', 'true')
  return `${SIGN_IN_PATH}?${query}`
}

export const sessionOf = (response: Response): ConsoleSession | undefined => response.locals.session

/** Returns the session if its key may act as `role`, and otherwise throws `forbidden`. */
export function authorize(response: Response, role: Role): ConsoleSession {
  const session = sessionOf(response)
  if (!session) throw unauthorized()
  requireRole(session.principal, role)
  return session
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
