import type { JSX } from 'preact'
import type { ConsoleSession } from '../access/session.js'
import { Card } from '../components/display.js'
import { Confirm, Field, Form, Shown } from '../forms/controls.js'

interface SecretProps {
  session: ConsoleSession
  action: string
  isSet: boolean
}

/** The component never gets the secret itself, so it cannot show it. */
export function Secret({ session, action, isSet }: SecretProps): JSX.Element {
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
      <Form session={session} action={action} class="fields">
        <Shown name="approval_webhook_secret_set" value={isSet} />
        <Field label="New secret (16 to 255 characters)">
          <input type="password" name="secret" minlength={16} autocomplete="new-password" required />
        </Field>
        <button type="submit" name="change" value="secret">
          Save secret
        </button>
      </Form>
      <Form session={session} action={action} class="buttons">
        <Shown name="approval_webhook_secret_set" value={isSet} />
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
