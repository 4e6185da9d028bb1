import { type Request, Router } from 'express'
import type { JSX } from 'preact'
import { testConnection } from '../../../core/upstreams/probe.js'
import { Refusal } from '../../../protocol/errors.js'
import {
  agentSnippet,
  codexSnippet,
  isModelKind,
  type UpstreamView,
  upstreamRequest,
} from '../../../protocol/schemas/upstream.js'
import { validate } from '../../../protocol/validate.js'
import { may } from '../access/rights.js'
import type { ConsoleSession } from '../access/session.js'
import { Card, Empty, Facts, Time } from '../components/display.js'
import { Page } from '../components/layout.js'
import { Confirm, Form, Refused } from '../forms/controls.js'
import { type Fields, orRefusal, trimmedFieldsOf } from '../forms/fields.js'
import { formHandler, type PageResult, pageHandler } from '../handlers.js'
import type { ConsoleServices } from '../services.js'
import { durationText, fieldsFor, requestOf } from './upstream-fields.js'
import { ON_REFUSAL, UPSTREAMS_PATH as PATH, UpstreamForm } from './upstream-form.js'

const SNIPPET_TITLES = {
  mcp: 'Configuration for an MCP client',
  openai: "The agent's environment",
  anthropic: "The agent's environment",
  http: "A rule's look-up",
}

interface Tested {
  name: string
  ok: boolean
  detail: string
}

export function upstreamRoutes({ upstreams, upstreamClient }: ConsoleServices): Router {
  const router = Router()

  async function pageFor(
    session: ConsoleSession,
    { edit, typed, refusal, tested }: { edit?: string; typed?: Fields; refusal?: Refusal; tested?: Tested },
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
          <Upstream
            session={session}
            of={upstream}
            tested={tested?.name === upstream.name ? tested : undefined}
          />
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

  async function test(
    session: ConsoleSession,
    { params: { name } }: Request<{ name: string }>,
  ): Promise<PageResult> {
    const finding = await testConnection(
      upstreamClient,
      await upstreams.read(session.principal.workspaceId, name),
    )
    return pageFor(session, { tested: { name, ...finding } })
  }

  router
    .route(PATH)
    .get(
      pageHandler('viewer', (session, { query }) => pageFor(session, { edit: trimmedFieldsOf(query).edit })),
    )
    .post(formHandler('admin', save))
  router.post(`${PATH}/:name/delete`, formHandler('admin', remove))
  router
    .route(`${PATH}/:name/test`)
    .get(pageHandler('viewer', async () => ({ redirect: PATH })))
    .post(formHandler('admin', test))
  return router
}

function Upstream({
  session,
  of: upstream,
  tested,
}: {
  session: ConsoleSession
  of: UpstreamView
  tested?: Tested
}): JSX.Element {
  const { name, oauth } = upstream
  const credentials = [...upstream.header_names, ...(oauth ? [`OAuth client ${oauth.client_id}`] : [])]
  const prices = Object.entries(upstream.prices).map(
    ([model, { input, output }]) => `${model}: $${input} in, $${output} out`,
  )
  const ofModel: [string, string][] = [
    ['On a refusal', ON_REFUSAL[upstream.on_refusal]],
    ['Prices', prices.length ? `${prices.join('; ')}, for a million tokens` : 'list prices'],
  ]
  const ofAgents: [string, string][] = [
    ['Agents', upstream.agents.join(', ') || 'none'],
    [
      'Waits',
      `${durationText(upstream.wait_seconds)} for a reviewer, ${durationText(upstream.timeout_seconds)} for the server`,
    ],
  ]
  return (
    <Card title={name}>
      {tested && (
        <p id="tested" class={tested.ok ? 'note good' : 'note bad'} role="status">
          {tested.detail}
        </p>
      )}
      <Facts
        rows={[
          ['Kind', upstream.kind],
          ['URL', <code>{upstream.url}</code>],
          ['Credentials', credentials.join(', ') || 'none'],
          ...(upstream.kind === 'http' ? [] : ofAgents),
          ...(isModelKind(upstream.kind) ? ofModel : []),
          ['Changed', <Time at={upstream.updated_at} />],
        ]}
      />
      <details>
        <summary>{SNIPPET_TITLES[upstream.kind]}</summary>
        <pre>{agentSnippet(upstream)}</pre>
      </details>
      {upstream.kind === 'openai' && (
        <details>
          <summary>For Codex, at the top of config.toml</summary>
          <pre>{codexSnippet(upstream)}</pre>
        </details>
      )}
      {may(session, 'admin') && (
        <Form session={session} action={`${PATH}/${name}/delete`} class="buttons">
          <a class="button" href={`${PATH}?edit=${name}`}>
            Edit
          </a>
          <button type="submit" formaction={`${PATH}/${name}/test#tested`}>
            Test the connection
          </button>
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
