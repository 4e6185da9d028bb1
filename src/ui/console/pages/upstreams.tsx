import { type Request, Router } from 'express'
import type { JSX } from 'preact'
import { Refusal } from '../../../protocol/errors.js'
import {
  agentSnippet,
  type UpstreamView,
  upstreamKind,
  upstreamRequest,
} from '../../../protocol/schemas/upstream.js'
import { InvalidFields, validate } from '../../../protocol/validate.js'
import { may } from '../access/rights.js'
import type { ConsoleSession } from '../access/session.js'
import { Card, Empty, Facts, Time } from '../components/display.js'
import { Page } from '../components/layout.js'
import { Confirm, Field, Form, Options, Refused } from '../forms/controls.js'
import { type Fields, orRefusal, trimmedFieldsOf } from '../forms/fields.js'
import { formHandler, pageHandler, type Reply } from '../handlers.js'
import type { ConsoleServices } from '../services.js'

const PATH = '/console/upstreams'

export function upstreamRoutes({ upstreams }: ConsoleServices): Router {
  const router = Router()

  async function pageFor(
    session: ConsoleSession,
    { edit, typed, refusal }: { edit?: string; typed?: Fields; refusal?: Refusal },
  ): Promise<Reply> {
    const all = await upstreams.list(session.principal.workspaceId, may(session, 'admin'))
    const edited = all.find(({ name }) => name === edit)
    const page = (
      <Page session={session} section="Upstreams" title="Upstreams">
        <Refused refusal={refusal} />
        {may(session, 'admin') && (
          <UpstreamForm
            session={session}
            isEdit={edited !== undefined}
            typed={typed ?? (edited ? fieldsFor(edited) : {})}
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

  async function save(session: ConsoleSession, { body }: Request): Promise<Reply> {
    const typed = trimmedFieldsOf(body)
    const { name = '', edit } = typed
    const saved = await orRefusal(async () => {
      const earlier = (await upstreams.list(session.principal.workspaceId, true)).find(
        (each) => each.name === name,
      )
      if (earlier && !edit)
        throw new InvalidFields([
          { field: 'name', message: 'is taken; edit that upstream, or choose another' },
        ])
      return upstreams.put(
        session.principal,
        name,
        validate(upstreamRequest, { ...requestOf(typed), prices: earlier?.prices }),
      )
    })
    if (saved instanceof Refusal) return pageFor(session, { edit, typed, refusal: saved })
    return { redirect: PATH, notice: 'The upstream is saved.' }
  }

  async function remove(
    { principal }: ConsoleSession,
    { params }: Request<{ name: string }>,
  ): Promise<Reply> {
    await upstreams.remove(principal, params.name)
    return { redirect: PATH, notice: 'The upstream is deleted.' }
  }

  router
    .route(PATH)
    .get(
      pageHandler('viewer', (session, { query }) => pageFor(session, { edit: trimmedFieldsOf(query).edit })),
    )
    .post(formHandler('admin', save))
  router
    .route(`${PATH}/:name/delete`)
    .get((_request, response) => response.redirect(303, PATH))
    .post(formHandler('admin', remove))
  return router
}

function fieldsFor({ name, kind, url, agents, wait_seconds, timeout_seconds }: UpstreamView): Fields {
  return {
    name,
    kind,
    url,
    agents: agents.join(', '),
    wait_seconds: String(wait_seconds),
    timeout_seconds: String(timeout_seconds),
  }
}

/** Any credential that is typed replaces all that are stored. */
function requestOf(typed: Fields): object {
  const { kind, url, token_url, client_id, client_secret, scope, audience } = typed
  const oauth = { token_url, client_id, client_secret, scope, audience }
  const isOAuth = Object.values(oauth).some(Boolean)
  const lines = typed.headers?.split('\n').filter((line) => line.trim()) ?? []
  const headers = lines.map((line) => {
    const [, name, value] = /^\s*([^\s:]+)\s*:(.*)$/.exec(line) ?? []
    if (!name)
      throw new InvalidFields([{ field: 'headers', message: 'must be one to a line, as Name: value' }])
    return [name, value]
  })
  const isReplaced = isOAuth || headers.length > 0 || typed.clear !== undefined
  return {
    ...{ kind, url },
    ...(isReplaced && { headers: Object.fromEntries(headers), oauth: isOAuth ? oauth : null }),
    agents: typed.agents?.split(',').filter((glob) => glob.trim()) ?? [],
    wait_seconds: typed.wait_seconds && Number(typed.wait_seconds),
    timeout_seconds: typed.timeout_seconds && Number(typed.timeout_seconds),
  }
}

/** Secrets are never written back into the page, not even beside a refusal. */
function UpstreamForm({
  session,
  typed,
  isEdit,
}: {
  session: ConsoleSession
  typed: Fields
  isEdit: boolean
}): JSX.Element {
  const input = (name: string, label: string, attributes: object = {}): JSX.Element => (
    <Field label={label}>
      <input name={name} value={typed[name]} {...attributes} />
    </Field>
  )
  return (
    <Card title={isEdit ? `Edit ${typed.name}` : 'New upstream'}>
      <p class="muted">
        Credentials are encrypted, and never shown again. Leave them blank to keep those that are stored; a
        new URL needs them again.
      </p>
      <Form session={session} action={PATH} class="stack">
        {isEdit && <input type="hidden" name="edit" value={typed.name} />}
        <div class="fields">
          {input('name', 'Name', { required: true, readonly: isEdit, maxlength: 64 })}
          <Field label="Kind">
            <select name="kind">
              <Options values={upstreamKind.options} chosen={typed.kind} />
            </select>
          </Field>
          {input('url', 'URL', { required: true, placeholder: 'https://mcp.example.com/mcp' })}
        </div>
        <div class="fields">
          {input('agents', 'Agents (globs, with commas)', { value: typed.agents ?? '*' })}
          {input('wait_seconds', 'Wait for a reviewer (seconds)', { inputmode: 'numeric' })}
          {input('timeout_seconds', 'Wait for the server (seconds)', { inputmode: 'numeric' })}
        </div>
        <Field label="Headers, one to a line">
          <textarea name="headers" rows={2} spellcheck={false} placeholder="Authorization: Bearer …" />
        </Field>
        <details open={typed.token_url !== undefined}>
          <summary>OAuth client credentials</summary>
          <div class="fields">
            {input('token_url', 'Token URL')}
            {input('client_id', 'Client id')}
            {input('client_secret', 'Client secret', {
              type: 'password',
              value: undefined,
              autocomplete: 'new-password',
            })}
            {input('scope', 'Scopes (optional)')}
            {input('audience', 'Audience (optional)')}
          </div>
        </details>
        {isEdit && (
          <label>
            <input type="checkbox" name="clear" /> Remove the stored credentials
          </label>
        )}
        <div class="buttons">
          <button type="submit" class="primary">
            Save upstream
          </button>
        </div>
      </Form>
    </Card>
  )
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
        <summary>
          {upstream.kind === 'mcp' ? 'Configuration for an MCP client' : "The agent's environment"}
        </summary>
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
