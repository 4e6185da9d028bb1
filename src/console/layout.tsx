import type { Response } from 'express'
import type { ComponentChildren, JSX } from 'preact'
import { render } from 'preact-render-to-string'
import { type Refusal, STATUS_OF } from '../protocol/errors.js'
import type { Role } from '../protocol/workspace.js'
import { hasRole } from '../workspaces/keyring.js'
import { Form } from './parts.js'
import type { Visit } from './visit.js'

const SECTIONS = [
  { name: 'Queue', path: '/console/approvals', role: 'developer' },
  { name: 'Overview', path: '/console/overview', role: 'developer' },
  { name: 'Events', path: '/console/events', role: 'developer' },
  { name: 'Policy', path: '/console/policy', role: 'viewer' },
  { name: 'Keys', path: '/console/keys', role: 'admin' },
  { name: 'Settings', path: '/console/settings', role: 'viewer' },
] as const satisfies { name: string; path: string; role: Role }[]

type Section = (typeof SECTIONS)[number]['name']

interface PageProps {
  visit: Visit | undefined
  title: string
  section?: Section
  /** Stands in for `title` at the top of the page. */
  heading?: ComponentChildren
  /** Stands beside the heading. */
  aside?: ComponentChildren
  children: ComponentChildren
}

/** A page that shows a refusal takes its status. */
export function sendPage(response: Response, page: JSX.Element, refusal?: Refusal): void {
  if (refusal) response.status(STATUS_OF[refusal.code])
  response.type('html').send(`<!doctype html>${render(page)}`)
}

export function Page({ visit, title, section, heading, aside, children }: PageProps): JSX.Element {
  return (
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <title>{title} · Holdpoint</title>
        <link rel="icon" href="/console/icon.svg" />
        <link rel="stylesheet" href="/console/style.css" />
        <script type="module" src="/console/browser.js" />
      </head>
      <body>
        <a class="skip" href="#main">
          Skip to the content
        </a>
        <header class="bar">
          <a class="brand" href="/console">
            <img src="/console/icon.svg" alt="" width="26" height="26" />
            Holdpoint
          </a>
          {visit && <Navigation visit={visit} section={section} />}
        </header>
        <main id="main" class={visit ? undefined : 'narrow'}>
          <div class="heading">
            <h1>{heading ?? title}</h1>
            {aside}
          </div>
          {visit?.notice && (
            <p class="note good" role="status">
              {visit.notice}
            </p>
          )}
          {children}
        </main>
      </body>
    </html>
  )
}

function Navigation({ visit, section }: { visit: Visit; section: Section | undefined }): JSX.Element {
  const { principal, workspaceName } = visit
  return (
    <>
      <nav aria-label="Sections">
        {SECTIONS.filter(({ role }) => hasRole(principal, role)).map(({ name, path }) => (
          <a href={path} aria-current={name === section ? 'page' : undefined}>
            {name}
          </a>
        ))}
      </nav>
      <Form visit={visit} action="/console/sign-out" class="account">
        <span>
          <b>{principal.name}</b>
          <small>
            {principal.role} in {workspaceName}
          </small>
        </span>
        <button type="submit">Sign out</button>
      </Form>
    </>
  )
}
