import { type Request, Router } from 'express'
import type { JSX } from 'preact'
import { Refusal } from '../../../protocol/errors.js'
import { agentSnippet, type UpstreamView, upstreamRequest } from '../../../protocol/schemas/upstream.js'
import { validate } from '../../../protocol/validate.js'
import { may } from '../access/rights.js'
import type { ConsoleSession } from '../access/session.js'
import { Card, Empty, Facts, Time } from '../components/display.js'
import { Page } from '../components/layout.js'
import { Confirm, Form, Refused } from '../forms/controls.js'
import { type Fields, orRefusal, trimmedFieldsOf } from '../forms/fields.js'
import { formHandler, type PageResult, pageHandler } from '../handlers.js'
import type { ConsoleServices } from '../services.js'
import { fieldsFor, UPSTREAMS_PATH as PATH, requestOf, UpstreamForm } from './upstream-form.js'

const SNIPPET_TITLES = {
  mcp: 'Configuration for an MCP client',
  openai: "The agent's environment",
  anthropic: "The agent's environment",
  http: "A rule's look-up",
}

export function upstreamRoutes({ upstreams }: ConsoleServices): Router {
  const router = Router()

  async function pageFor(
    session: ConsoleSession,
    { edit, typed, refusal }: { edit?: string; typed?: Fields; refusal?: Refusal },
  ): Promise<PageResult> {
    const all = await upstreams.list(session.principal.workspaceId, may(session, 'admin'))
    const edited = all.find(({ name }) => name === edit)
    const page = (
      <Page session={session} section="Upstreams" title="Upstreams">
        <Refused refusal={refusal} />
        {may(session, 'admin') && (
          <UpstreamForm
            session={session}
            stored={edited}
            // After a conflict the form starts from the other admin's version, so that saving it undoes nothing.
            values={edited && (!typed || refusal?.code === 'conflict') ? fieldsFor(edited) : (typed ?? {})}
            refused={typed ?? {}}
          />
        )}
        {all.length === 0 && (
          <Empty title="No upstreams yet">
            Holdpoint holds an upstream's credentials, so agents reach it only through the gate.
          </Empty>
        )}
        {all.map((upstream) => (
          <Upstream session={session} of={upstream} />
        ))}
      </Page>
    )
    return { page, refusal }
  }

  async function save(session: ConsoleSession, { body }: Request): Promise<PageResult> {
    const typed = trimmedFieldsOf(body)
    const { name = '', edit } = typed
    const saved = await orRefusal(async () => {
      const stored = (await upstreams.list(session.principal.workspaceId, true)).find(
        (each) => each.name === edit,
      )
      const seen = edit ? (typed.shown_updated_at ?? stored?.updated_at ?? '') : null
      // A stale form is refused for being stale, and not for a field that only differs from the newer version.
      const request =
        edit && seen !== stored?.updated_at ? {} : validate(upstreamRequest, requestOf(typed, stored))
      return upstreams.put(session.principal, name, request, seen)
    })
    if (saved instanceof Refusal) return pageFor(session, { edit, typed, refusal: saved })
    return { redirect: PATH, notice: 'The upstream is saved.' }
  }

  async function remove(
    { principal }: ConsoleSession,
    { params }: Request<{ name: string }>,
  ): Promise<PageResult> {
    await upstreams.remove(principal, params.name)
    return { redirect: PATH, notice: 'The upstream is deleted.' }
  }

  router
    .route(PATH)
    .get(
      pageHandler('viewer', (session, { query }) => pageFor(session, { edit: trimmedFieldsOf(query).edit })),
    )
    .post(formHandler('admin', save))
  router.post(`${PATH}/:name/delete`, formHandler('admin', remove))
  return router
}

function Upstream({ session, of: upstream }: { session: ConsoleSession; of: UpstreamView }): JSX.Element {
  const { name, oauth } = upstream
  const credentials = [...upstream.header_names, ...(oauth ? [`OAuth client ${oauth.client_id}`] : [])]
  return (
    <Card title={name}>
      <Facts
        rows={[
          ['Kind', upstream.kind],
          ['URL', <code>{upstream.url}</code>],
          ['Credentials', credentials.join(', ') || 'none'],
          ['Agents', upstream.agents.join(', ') || 'none'],
          ['Changed', <Time at={upstream.updated_at} />],
        ]}
      />
      <details>
        <summary>{SNIPPET_TITLES[upstream.kind]}</summary>
        <pre>{agentSnippet(upstream)}</pre>
      </details>
      {may(session, 'admin') && (
        <Form session={session} action={`${PATH}/${name}/delete`} class="buttons">
          <a class="button" href={`${PATH}?edit=${name}`}>
            Edit
          </a>
          <Confirm
            id={`delete-${name}`}
            label="Delete"
            class="danger"
            title={`Delete ${name}?`}
            consequence="Agents lose it at once, and its credentials are erased."
          >
            <button type="submit" class="destroy">
              Delete the upstream
            </button>
          </Confirm>
        </Form>
      )}
    </Card>
  )
}
