import { type Response, Router } from 'express'
import type { JSX } from 'preact'
import { Refusal } from '../../protocol/errors.js'
import { validate } from '../../protocol/validate.js'
import { type KeyView, keyRequest, role } from '../../protocol/workspace.js'
import { createKey, listKeys } from '../../workspaces/keys.js'
import { asUtc, type Fields, fieldsOf, orRefusal } from '../forms.js'
import { Page, sendPage } from '../layout.js'
import { Badge, Card, Confirm, Empty, Field, Form, Options, Refused, Time } from '../parts.js'
import type { ConsoleServices } from '../services.js'
import { admit, redirectWithNotice, type Visit } from '../visit.js'

const PATH = '/console/keys'

interface Attempt {
  created?: KeyView & { token: string }
  refusal?: Refusal
  typed?: Fields
}

export function keyRoutes({ store, keyring }: ConsoleServices): Router {
  const router = Router()

  async function show(
    response: Response,
    visit: Visit,
    { created, refusal, typed = {} }: Attempt,
  ): Promise<void> {
    const keys = await listKeys(store, visit.principal.workspaceId)
    sendPage(
      response,
      <Page visit={visit} section="Keys" title="Keys">
        <Refused refusal={refusal} />
        {created && (
          <div class="note good" role="status">
            Copy the key for <b>{created.name}</b> now. It is not shown again.
            <pre id="token">{created.token}</pre>
          </div>
        )}
        <NewKey visit={visit} typed={typed} />
        {keys.length === 0 ? (
          <Empty title="No keys yet">Give each agent a gateway key, and each reviewer a developer key.</Empty>
        ) : (
          <ul class="keys">
            {keys.map((key) => (
              <Key visit={visit} of={key} />
            ))}
          </ul>
        )}
      </Page>,
      refusal,
    )
  }

  router
    .route(PATH)
    .get((_request, response) => show(response, admit(response, 'admin'), {}))
    .post(async (request, response) => {
      const visit = admit(response, 'admin')
      const { form_token: _, ...typed } = fieldsOf(request.body)
      const created = await orRefusal(() =>
        createKey(
          store,
          visit.principal,
          validate(keyRequest, { ...typed, expires_at: asUtc(typed.expires_at) }),
        ),
      )
      await show(response, visit, created instanceof Refusal ? { refusal: created, typed } : { created })
    })

  router.post(`${PATH}/:id/revoke`, async (request, response) => {
    await keyring.revoke(admit(response, 'admin').principal, request.params.id)
    redirectWithNotice(response, PATH, 'The key is revoked.')
  })

  return router
}

function NewKey({ visit, typed }: { visit: Visit; typed: Fields }): JSX.Element {
  return (
    <Card title="New key">
      <p class="muted">
        A gateway key is an agent. A viewer reads the policy and settings, a developer also reviews calls, and
        an admin changes everything. A key with a Slack user id counts as that person.
      </p>
      <Form visit={visit} action={PATH} class="fields">
        <Field label="Name">
          <input name="name" value={typed.name} maxlength={100} autocomplete="off" required />
        </Field>
        <Field label="Role">
          <select name="role">
            <Options values={role.options} chosen={typed.role} />
          </select>
        </Field>
        <Field label="Slack user id (optional)">
          <input name="slack_user_id" value={typed.slack_user_id} placeholder="U012AB3CD" />
        </Field>
        <Field label="Expires (UTC, optional)">
          <input type="datetime-local" name="expires_at" value={typed.expires_at} />
        </Field>
        <div class="buttons">
          <button type="submit" class="primary">
            Create key
          </button>
        </div>
      </Form>
    </Card>
  )
}

function Key({ visit, of: key }: { visit: Visit; of: KeyView }): JSX.Element {
  return (
    <li>
      <div>
        <p>
          <b>{key.name}</b> <Badge of={key.role} /> {key.slack_user_id && <code>{key.slack_user_id}</code>}
        </p>
        <p class="muted">
          Created <Time at={key.created_at} />
        </p>
        {key.expires_at && (
          <p class="muted">
            {Date.parse(key.expires_at) > Date.now() ? 'Expires' : 'Expired'} <Time at={key.expires_at} />
          </p>
        )}
      </div>
      <Form visit={visit} action={`${PATH}/${key.id}/revoke`}>
        <Confirm
          id={`revoke-${key.id}`}
          label="Revoke"
          class="danger"
          title={`Revoke ${key.name}?`}
          consequence="It stops working at once, and whoever signed in with it is signed out."
        >
          <button type="submit" class="destroy">
            Revoke the key
          </button>
        </Confirm>
      </Form>
    </li>
  )
}
