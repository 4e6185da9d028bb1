import { readFileSync } from 'node:fs'
import type { JSX } from 'preact'
import { render } from 'preact-render-to-string'
import { Blocks, Mrkdwn } from './blocks.js'
import { type Message, type OpenView, SANDBOX_CHANNEL, type Team, USERS } from './team.js'

const STYLE = readFileSync(new URL('../../src/sandbox/page.css', import.meta.url), 'utf8')

/** Reloads when the team changes, unless that would lose what is being typed or confirmed. */
const RELOAD = `setInterval(async () => {
  const { base, revision } = document.body.dataset
  const busy = document.querySelector(':popover-open, .modal .input') || document.querySelector('.command input')?.value
  if (!busy && (await (await fetch(base + '/revision')).text()) !== revision) location.reload()
}, 700)`

export interface Visit {
  team: Team
  /** The page's path, with its token. */
  base: string
  user: string
  tab: 'channel' | 'home'
}

export const pathOf = ({ base, user, tab }: Visit, action = ''): string =>
  `${base}${action}?user=${user}&tab=${tab}`

function Post({ visit, message }: { visit: Visit; message: Message }): JSX.Element {
  const notes = [
    message.onlyFor && 'Only visible to you',
    message.thread_ts && 'In a thread',
    message.channel !== SANDBOX_CHANNEL && `In ${message.channel}`,
  ]
  return (
    <form
      class={message.onlyFor ? 'message private' : 'message'}
      method="post"
      action={pathOf(visit, '/click')}
    >
      <input type="hidden" name="place" value={message.ts} />
      <div class="avatar">H</div>
      <div>
        <p>
          <b>Holdpoint</b> <span class="badge">APP</span>{' '}
          <span class="context">{notes.filter(Boolean).join(' · ')}</span>
        </p>
        {message.blocks ? (
          <Blocks blocks={message.blocks} place={message.ts} />
        ) : (
          <p>
            <Mrkdwn text={message.text} />
          </p>
        )}
      </div>
    </form>
  )
}

function Channel({ visit }: { visit: Visit }): JSX.Element {
  const messages = visit.team.messages.filter(({ onlyFor }) => !onlyFor || onlyFor === visit.user)
  return (
    <>
      <main class="channel">
        <div>
          {messages.length === 0 && <p class="empty">No cards yet. A held call shows up here.</p>}
          {messages.map((message) => (
            <Post visit={visit} message={message} />
          ))}
        </div>
      </main>
      <form class="command" method="post" action={pathOf(visit, '/command')}>
        <input name="text" aria-label="Slash command" placeholder="/holdpoint pending, settings or help" />
        <button type="submit">Send</button>
      </form>
    </>
  )
}

function Home({ visit }: { visit: Visit }): JSX.Element {
  return (
    <main class="home">
      <form method="post" action={pathOf(visit, '/click')}>
        <input type="hidden" name="place" value="home" />
        <Blocks blocks={visit.team.homes.get(visit.user)?.blocks ?? []} place="home" />
      </form>
    </main>
  )
}

function Modal({ visit, view }: { visit: Visit; view: OpenView }): JSX.Element | null {
  if (view.type !== 'modal') return null
  return (
    <div class="backdrop">
      <form class="dialog modal" method="post" action={pathOf(visit, '/click')}>
        <input type="hidden" name="place" value="modal" />
        <h2>{view.title.text}</h2>
        <Blocks blocks={view.blocks} place="modal" errors={view.errors} />
        <footer>
          {view.submit && (
            <button type="submit" class="primary" formaction={pathOf(visit, '/submit')}>
              {view.submit.text}
            </button>
          )}
          <button type="submit" formaction={pathOf(visit, '/close')}>
            {view.close?.text}
          </button>
        </footer>
      </form>
    </div>
  )
}

export function renderPage(visit: Visit): string {
  const { team, user, tab } = visit
  const modal = team.modals.get(user)
  const page = (
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <title>Holdpoint sandbox</title>
        <style dangerouslySetInnerHTML={{ __html: STYLE }} />
      </head>
      <body data-base={visit.base} data-revision={team.revision}>
        <p class="banner">
          <b>Holdpoint sandbox.</b> This is not Slack, but its clicks decide real approvals on this server.
        </p>
        <nav>
          <a href={pathOf({ ...visit, tab: 'channel' })} aria-current={tab === 'channel'}>
            # approvals
          </a>
          <a href={pathOf({ ...visit, tab: 'home' }, '/open-home')} aria-current={tab === 'home'}>
            App Home
          </a>
          <span class="users">
            Act as
            {Object.entries(USERS).map(([id, { name }]) => (
              <a
                href={pathOf({ ...visit, user: id }, tab === 'home' ? '/open-home' : '')}
                title={id}
                aria-current={id === user}
              >
                {name}
              </a>
            ))}
          </span>
        </nav>
        {tab === 'home' ? <Home visit={visit} /> : <Channel visit={visit} />}
        {modal && <Modal visit={visit} view={modal} />}
        <script dangerouslySetInnerHTML={{ __html: RELOAD }} />
      </body>
    </html>
  )
  return `<!doctype html>${render(page)}`
}
