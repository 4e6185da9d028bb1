import { type Response, Router } from 'express'
import type { JSX } from 'preact'
import { Refusal } from '../../protocol/errors.js'
import { newSecret } from '../../protocol/ids.js'
import { validate } from '../../protocol/validate.js'
import { settingsRequest } from '../../protocol/workspace.js'
import { hasRole } from '../../workspaces/keyring.js'
import { readSettings, updateSettings } from '../../workspaces/settings.js'
import { type Fields, fieldsOf, orRefusal } from '../forms.js'
import { Page, sendPage } from '../layout.js'
import { Card, Confirm, Field, Form, Refused } from '../parts.js'
import type { ConsoleServices } from '../services.js'
import { admit, redirectWithNotice, type Visit } from '../visit.js'

const PATH = '/console/settings'

/** What the button that was pressed asks for, and what to say once it is done. */
function changeOf({ change, secret = '', slack_channel, retention_days }: Fields): [object, string] {
  switch (change) {
    case 'secret':
      return [{ approval_webhook_secret: secret }, 'The signing secret is saved.']
    case 'random_secret':
      return [{ approval_webhook_secret: newSecret() }, 'The signing secret is now a random one.']
    case 'no_secret':
      return [{ approval_webhook_secret: null }, 'The signing secret is cleared.']
    case 'channel':
      return [{ slack_channel: slack_channel?.trim() ?? null }, 'The channel is saved.']
    case 'retention':
      return [
        { retention_days: retention_days?.trim() ? Number(retention_days) : null },
        'The retention period is saved.',
      ]
    default:
      throw new Refusal('invalid_request', 'change: names no setting')
  }
}

export function settingsRoutes({ store }: ConsoleServices): Router {
  const router = Router()

  async function show(response: Response, visit: Visit, typed: Fields, refusal?: Refusal): Promise<void> {
    const settings = await readSettings(store, visit.principal.workspaceId)
    const isAdmin = hasRole(visit.principal, 'admin')
    sendPage(
      response,
      <Page visit={visit} section="Settings" title="Settings">
        <Refused refusal={refusal} />
        {!isAdmin && <p class="note">Only an admin key can change these.</p>}
        <fieldset class="settings" disabled={!isAdmin}>
          <Secret visit={visit} isSet={settings.approval_webhook_secret_set} />
          <Card title="Slack channel">
            <p class="muted">
              Where cards are posted, unless a rule names another channel. Left empty, the workspace{' '}
              <code>default</code> uses <code>SLACK_CHANNEL</code>.
            </p>
            <Form visit={visit} action={PATH} class="fields">
              <Field label="Channel id">
                <input
                  name="slack_channel"
                  value={typed.slack_channel ?? settings.slack_channel ?? ''}
                  placeholder="C012AB3CD"
                />
              </Field>
              <button type="submit" name="change" value="channel">
                Save channel
              </button>
            </Form>
          </Card>
          <Card title="Retention">
            <p class="muted">
              How long a settled call's arguments are kept. Its hash and its record stay. Shortening this
              erases older arguments for good.
            </p>
            <Form visit={visit} action={PATH} class="fields">
              <Field label="Days">
                <input
                  type="number"
                  name="retention_days"
                  min={0}
                  value={typed.retention_days ?? settings.retention_days}
                />
              </Field>
              <button type="submit" name="change" value="retention">
                Save retention
              </button>
            </Form>
          </Card>
        </fieldset>
      </Page>,
      refusal,
    )
  }

  router
    .route(PATH)
    .get((_request, response) => show(response, admit(response, 'viewer'), {}))
    .post(async (request, response) => {
      const visit = admit(response, 'admin')
      const typed = fieldsOf(request.body)
      const [change, notice] = changeOf(typed)
      const saved = await orRefusal(() =>
        updateSettings(store, visit.principal, validate(settingsRequest, change)),
      )
      if (saved instanceof Refusal) return show(response, visit, typed, saved)
      redirectWithNotice(response, PATH, notice)
    })

  return router
}

/** Is told only whether there is a secret, so it cannot show one. */
function Secret({ visit, isSet }: { visit: Visit; isSet: boolean }): JSX.Element {
  return (
    <Card title="Signing secret">
      <p class="muted">
        Signs every decision that arrives by callback, Slack clicks included. Whoever knows it can approve
        calls in anyone's name.
      </p>
      {isSet ? (
        <p class="note">A secret is set. It is never shown again.</p>
      ) : (
        <p class="note warn">No secret is set, so Slack's buttons and signed callbacks decide nothing.</p>
      )}
      <Form visit={visit} action={PATH} class="fields">
        <Field label="New secret (16 to 255 characters)">
          <input type="password" name="secret" minlength={16} autocomplete="new-password" required />
        </Field>
        <button type="submit" name="change" value="secret">
          Save secret
        </button>
      </Form>
      <Form visit={visit} action={PATH} class="buttons">
        <Confirm
          id="random-secret"
          label="Use a random secret"
          class="plain"
          title="Use a secret that nobody knows?"
          consequence="Slack's buttons will work. Callbacks that your own systems sign will be refused."
        >
          <button type="submit" class="primary" name="change" value="random_secret">
            Replace the secret
          </button>
        </Confirm>
        {isSet && (
          <Confirm
            id="no-secret"
            label="Clear"
            class="danger"
            title="Clear the signing secret?"
            consequence="Slack's buttons and signed callbacks will decide nothing until a new one is set."
          >
            <button type="submit" class="destroy" name="change" value="no_secret">
              Clear the secret
            </button>
          </Confirm>
        )}
      </Form>
    </Card>
  )
}
