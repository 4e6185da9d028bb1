import { type Request, Router } from 'express'
import type { JSX } from 'preact'
import { hasRole } from '../../../core/workspaces/keyring.js'
import { readSettings, updateSettings } from '../../../core/workspaces/settings.js'
import { Refusal } from '../../../protocol/errors.js'
import { newSecret } from '../../../protocol/ids.js'
import {
  MAX_RETENTION_DAYS,
  type SettingsView,
  settingsRequest,
} from '../../../protocol/schemas/workspace.js'
import { plural } from '../../../protocol/text.js'
import { validate } from '../../../protocol/validate.js'
import type { ConsoleSession } from '../access/session.js'
import { Card, Facts } from '../components/display.js'
import { Page } from '../components/layout.js'
import { Field, Form, Refused, Shown } from '../forms/controls.js'
import { type Fields, fieldsOf, orRefusal } from '../forms/fields.js'
import { formHandler, pageHandler, type Reply } from '../handlers.js'
import type { ConsoleServices } from '../services.js'
import { Secret } from './signing-secret.js'

const PATH = '/console/settings'

/** The two retention periods, by the `change` that saves each. */
const PERIODS = {
  retention: {
    field: 'retention_days',
    erases: 'The arguments of every call that was settled longer ago will be erased for good.',
  },
  event_retention: {
    field: 'event_retention_days',
    erases: 'Older events will be dropped from the log for good.',
  },
} as const

interface Shortening {
  change: keyof typeof PERIODS
  /** Null is for good. */
  from: number | null
  to: number
}

const inDays = (days: number | null): string => (days === null ? 'for good' : plural(days, 'day'))

interface Attempt {
  typed?: Fields
  refusal?: Refusal
  /** The shorter retention period that was asked for, and is not saved until it is confirmed. */
  shortening?: Shortening
}

/** Returns the change that the pressed button asks for, and what to say once it is made. */
function changeOf({
  change,
  secret = '',
  slack_channel,
  retention_days,
  event_retention_days,
}: Fields): [object, string] {
  switch (change) {
    case 'secret':
      return [{ approval_webhook_secret: secret }, 'The signing secret is saved.']
    case 'random_secret':
      return [{ approval_webhook_secret: newSecret() }, 'The signing secret is now a random one.']
    case 'no_secret':
      return [{ approval_webhook_secret: null }, 'The signing secret is cleared.']
    case 'channel': {
      const channel = slack_channel?.trim() || null
      return [
        { slack_channel: channel },
        channel ? `The channel is now ${channel}.` : 'The channel is cleared.',
      ]
    }
    case 'retention': {
      if (!retention_days?.trim()) {
        throw new Refusal('invalid_request', 'the retention period is blank; type a number of days')
      }
      const days = Number(retention_days)
      return [{ retention_days: days }, `Arguments are now kept for ${plural(days, 'day')}.`]
    }
    case 'event_retention': {
      const days = event_retention_days?.trim() ? Number(event_retention_days) : null
      return [
        { event_retention_days: days },
        `Events are now kept ${days === null ? '' : 'for '}${inDays(days)}.`,
      ]
    }
    default:
      throw new Refusal('invalid_request', 'change: names no setting')
  }
}

/** Each form sends back the setting as its page showed it, so that a stale page cannot undo another admin's change. */
function requireUnchanged(current: SettingsView, typed: Fields): void {
  for (const [name, value] of Object.entries(current)) {
    const shown = typed[`shown_${name}`]
    if (shown === undefined || shown === String(value)) continue
    const now = typeof value === 'boolean' ? '' : ` to ${value ?? 'nothing'}`
    throw new Refusal(
      'conflict',
      `someone changed this setting${now} after you opened the page, so yours is not saved. Save it again to replace theirs`,
    )
  }
}

export function settingsRoutes({ store }: ConsoleServices): Router {
  const router = Router()

  async function pageFor(
    session: ConsoleSession,
    { typed = {}, refusal, shortening }: Attempt = {},
  ): Promise<Reply> {
    const settings = await readSettings(store, session.principal.workspaceId)
    const page = (
      <Page session={session} section="Settings" title="Settings">
        <Refused refusal={refusal} />
        {typed.secret && (
          <p class="note warn">
            The secret that you typed is not saved, and is never sent back. Type it again.
          </p>
        )}
        {shortening && <ConfirmShortening session={session} {...shortening} />}
        {hasRole(session.principal, 'admin') ? (
          <Forms session={session} settings={settings} typed={typed} />
        ) : (
          <ReadOnly settings={settings} />
        )}
      </Page>
    )
    return { page, refusal }
  }

  async function save(session: ConsoleSession, typed: Fields): Promise<Reply> {
    const [fields, notice] = changeOf(typed)
    const change = validate(settingsRequest, fields)
    const current = await readSettings(store, session.principal.workspaceId)
    requireUnchanged(current, typed)
    for (const name of ['retention', 'event_retention'] as const) {
      const [from, to] = [current[PERIODS[name].field], change[PERIODS[name].field]]
      const isShorter = typeof to === 'number' && (from === null || to < from)
      if (isShorter && typed.shorten_from !== String(from))
        return pageFor(session, { shortening: { change: name, from, to } })
    }
    await updateSettings(store, session.principal, change)
    return { redirect: PATH, notice }
  }

  async function submit(session: ConsoleSession, { body }: Request): Promise<Reply> {
    const typed = fieldsOf(body)
    const reply = await orRefusal(() => save(session, typed))
    return reply instanceof Refusal ? pageFor(session, { typed, refusal: reply }) : reply
  }

  router
    .route(PATH)
    .get(pageHandler('viewer', (session) => pageFor(session)))
    .post(formHandler('admin', submit))

  return router
}

function ReadOnly({ settings }: { settings: SettingsView }): JSX.Element {
  return (
    <Card title="In force">
      <Facts
        rows={[
          [
            'Signing secret',
            settings.approval_webhook_secret_set ? 'Set' : 'Not set, so clicks in Slack decide nothing',
          ],
          ['Slack channel', settings.slack_channel ?? 'Not set'],
          ['Arguments are kept', inDays(settings.retention_days)],
          ['Events are kept', inDays(settings.event_retention_days)],
        ]}
      />
      <p class="note">Only an admin key can change these.</p>
    </Card>
  )
}

function Forms({
  session,
  settings,
  typed,
}: {
  session: ConsoleSession
  settings: SettingsView
  typed: Fields
}): JSX.Element {
  return (
    <div class="settings">
      <Secret session={session} action={PATH} isSet={settings.approval_webhook_secret_set} />
      <Card title="Slack channel">
        <p class="muted">
          Where cards are posted, unless a rule names another channel. Left empty, the workspace{' '}
          <code>default</code> uses <code>SLACK_CHANNEL</code>.
        </p>
        <Form session={session} action={PATH} class="fields">
          <Shown name="slack_channel" value={settings.slack_channel} />
          <Field label="Channel id">
            <input
              name="slack_channel"
              value={(typed.change === 'channel' ? typed : settings).slack_channel ?? ''}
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
          How long a settled call's arguments are kept. Its hash and its record stay. Shortening this erases
          older arguments for good.
        </p>
        <Form session={session} action={PATH} class="fields">
          <Shown name="retention_days" value={settings.retention_days} />
          <Field label="Days">
            <input
              type="number"
              name="retention_days"
              min={0}
              max={MAX_RETENTION_DAYS}
              required
              value={typed.retention_days ?? settings.retention_days}
            />
          </Field>
          <button type="submit" name="change" value="retention">
            Save retention
          </button>
        </Form>
      </Card>
      <Card title="Retention of events">
        <p class="muted">
          How long the log keeps its events. Left blank, it never drops any. An event goes only once every
          webhook has it, and a signed checkpoint marks where the log then begins.
        </p>
        <Form session={session} action={PATH} class="fields">
          <Shown name="event_retention_days" value={settings.event_retention_days} />
          <Field label="Keep events for (blank means for good)">
            <input
              type="number"
              name="event_retention_days"
              min={1}
              max={MAX_RETENTION_DAYS}
              placeholder="days"
              value={(typed.change === 'event_retention' ? typed : settings).event_retention_days ?? ''}
            />
          </Field>
          <button type="submit" name="change" value="event_retention">
            Save event retention
          </button>
        </Form>
      </Card>
    </div>
  )
}

function ConfirmShortening({
  session,
  change,
  from,
  to,
}: { session: ConsoleSession } & Shortening): JSX.Element {
  const { field, erases } = PERIODS[change]
  return (
    <Form session={session} action={PATH} class="note warn stack">
      <input type="hidden" name={field} value={to} />
      <Shown name={field} value={from} />
      <input type="hidden" name="shorten_from" value={String(from)} />
      <p role="alert">
        <b>
          Shorten {change.replace('_', ' ')} {from !== null && `from ${inDays(from)} `}to {inDays(to)}?
        </b>{' '}
        {erases} Nothing has changed yet.
      </p>
      <div class="buttons">
        <a class="button" href={PATH}>
          Keep {inDays(from)}
        </a>
        <button type="submit" class="destroy" name="change" value={change}>
          Shorten and erase
        </button>
      </div>
    </Form>
  )
}
