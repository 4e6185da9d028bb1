import { type Request, Router } from 'express'
import type { JSX } from 'preact'
import { peopleIn } from '../../../core/workspaces/connect.js'
import { hasRole } from '../../../core/workspaces/keyring.js'
import { lockSettings, readSettings, updateSettings } from '../../../core/workspaces/settings.js'
import { transaction } from '../../../platform/db/store.js'
import { Refusal } from '../../../protocol/errors.js'
import { newSecret } from '../../../protocol/ids.js'
import {
  MAX_RETENTION_DAYS,
  type SettingsRequest,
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
import { formHandler, type PageResult, pageHandler } from '../handlers.js'
import type { ConsoleServices } from '../services.js'
import { Secret } from './signing-secret.js'

const PATH = '/console/settings'

const inDays = (days: unknown): string =>
  typeof days === 'number' ? `for ${plural(days, 'day')}` : 'for good'

const inWords = (people: unknown): string => (Array.isArray(people) && people.join(', ')) || 'nobody'

interface Setting {
  /** The value of the button that saves it. */
  change: string
  field: 'slack_channel' | 'self_service' | 'retention_days' | 'event_retention_days'
  title: string
  about: string
  label: string
  input: Record<string, string | number | boolean>
  parse?: (text: string) => unknown
  saved: (value: unknown) => string
  /** What a shorter period does, which must be confirmed. */
  erases?: string
}

const SETTINGS: Setting[] = [
  {
    change: 'channel',
    field: 'slack_channel',
    title: 'Slack channel',
    about:
      'Where cards are posted, unless a rule names another channel. Left empty, the default workspace uses SLACK_CHANNEL.',
    label: 'Channel id',
    input: { placeholder: 'C012AB3CD' },
    saved: (channel) => (channel ? `The channel is now ${channel}.` : 'The channel is cleared.'),
  },
  {
    change: 'self_service',
    field: 'self_service',
    title: 'Self-service',
    about:
      'Who may get a key for an agent of their own, with /holdpoint connect: members, admins, or the ids of people and user groups. Keys that were already made keep working.',
    label: 'People (blank means nobody)',
    input: { placeholder: 'members' },
    parse: peopleIn,
    saved: (people) => `Who may connect an agent: ${inWords(people)}.`,
  },
  {
    change: 'retention',
    field: 'retention_days',
    title: 'Retention',
    about:
      "How long a settled call's arguments are kept. Its hash and its record stay. Shortening this erases older arguments for good.",
    label: 'Days',
    input: { type: 'number', min: 0, max: MAX_RETENTION_DAYS, required: true },
    parse: Number,
    saved: (days) => `Arguments are now kept ${inDays(days)}.`,
    erases: 'The arguments of every call that was settled longer ago will be erased for good.',
  },
  {
    change: 'event_retention',
    field: 'event_retention_days',
    title: 'Retention of events',
    about:
      'How long the log keeps its events. Left blank, it never drops any. An event goes only once every webhook has it, and a signed checkpoint marks where the log then begins.',
    label: 'Keep events for (blank means for good)',
    input: { type: 'number', min: 1, max: MAX_RETENTION_DAYS, placeholder: 'days' },
    parse: Number,
    saved: (days) => `Events are now kept ${inDays(days)}.`,
    erases: 'Older events will be dropped from the log for good.',
  },
]

/** A shorter retention period that was asked for, and is not saved until it is confirmed. */
interface Shortening {
  setting: Setting
  /** Null is for good. */
  from: number | null
  to: number
}

interface Attempt {
  typed?: Fields
  refusal?: Refusal
  shortening?: Shortening
}

/** Returns the change that the pressed button asks for, and what to say once it is made. */
function changeOf(typed: Fields, setting: Setting | undefined): [object, string] {
  if (setting) {
    const text = typed[setting.field]?.trim() || null
    if (!text && setting.input.required)
      throw new Refusal('invalid_request', 'the retention period is blank; type a number of days')
    const value = text && setting.parse ? setting.parse(text) : text
    return [{ [setting.field]: value }, setting.saved(value)]
  }
  switch (typed.change) {
    case 'secret':
      return [{ approval_webhook_secret: typed.secret ?? '' }, 'The signing secret is saved.']
    case 'random_secret':
      return [{ approval_webhook_secret: newSecret() }, 'The signing secret is now a random one.']
    case 'no_secret':
      return [{ approval_webhook_secret: null }, 'The signing secret is cleared.']
    default:
      throw new Refusal('invalid_request', 'change: names no setting')
  }
}

/** Each form sends back the setting as its page showed it, so that a stale page cannot undo another admin's change. */
function requireUnchanged(current: SettingsView, typed: Fields): void {
  for (const [name, value] of Object.entries(current)) {
    const shown = typed[`shown_${name}`]
    if (shown === undefined || shown === String(value)) continue
    const now = typeof value === 'boolean' ? '' : ` to ${String(value ?? '') || 'nothing'}`
    throw new Refusal(
      'conflict',
      `someone changed this setting${now} after you opened the page, so yours is not saved. Save it again to replace theirs`,
    )
  }
}

function shorteningOf(
  setting: Setting,
  current: SettingsView,
  change: SettingsRequest,
): Shortening | undefined {
  const [from, to] = [current[setting.field], change[setting.field]]
  if (!setting.erases || typeof to !== 'number') return undefined
  return from === null || (typeof from === 'number' && to < from) ? { setting, from, to } : undefined
}

export function settingsRoutes({ store }: ConsoleServices): Router {
  const router = Router()

  async function pageFor(
    session: ConsoleSession,
    { typed = {}, refusal, shortening }: Attempt = {},
  ): Promise<PageResult> {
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
          <div class="settings">
            <Secret session={session} action={PATH} isSet={settings.approval_webhook_secret_set} />
            {SETTINGS.map((setting) => settingForm(session, setting, settings, typed))}
          </div>
        ) : (
          <ReadOnly settings={settings} />
        )}
      </Page>
    )
    return { page, refusal }
  }

  async function save(session: ConsoleSession, typed: Fields): Promise<PageResult> {
    const setting = SETTINGS.find(({ change }) => change === typed.change)
    const [fields, notice] = changeOf(typed, setting)
    const change = validate(settingsRequest, fields)
    const shortening = await transaction(store, async (tx) => {
      await lockSettings(tx, session.principal.workspaceId)
      const current = await readSettings(tx, session.principal.workspaceId)
      requireUnchanged(current, typed)
      const asked = setting && shorteningOf(setting, current, change)
      if (asked && typed.shorten_from !== String(asked.from)) return asked
      await updateSettings(tx, session.principal, change)
      return undefined
    })
    return shortening ? pageFor(session, { shortening }) : { redirect: PATH, notice }
  }

  async function submit(session: ConsoleSession, { body }: Request): Promise<PageResult> {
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
          ['May connect an agent', inWords(settings.self_service)],
          ['Arguments are kept', inDays(settings.retention_days)],
          ['Events are kept', inDays(settings.event_retention_days)],
        ]}
      />
      <p class="note">Only an admin key can change these.</p>
    </Card>
  )
}

function settingForm(
  session: ConsoleSession,
  setting: Setting,
  stored: SettingsView,
  typed: Fields,
): JSX.Element {
  const { change, field } = setting
  return (
    <Card title={setting.title}>
      <p class="muted">{setting.about}</p>
      <Form session={session} action={PATH} class="fields">
        <Shown name={field} value={stored[field]} />
        <Field label={setting.label}>
          <input
            name={field}
            value={[(typed.change === change ? typed : stored)[field] ?? []].flat().join(', ')}
            {...setting.input}
          />
        </Field>
        <button type="submit" name="change" value={change}>
          Save {setting.field === 'self_service' ? 'self-service' : change.replace('_', ' ')}
        </button>
      </Form>
    </Card>
  )
}

function ConfirmShortening({
  session,
  setting: { change, field, erases },
  from,
  to,
}: { session: ConsoleSession } & Shortening): JSX.Element {
  const period = (days: number | null): string => (days === null ? 'for good' : plural(days, 'day'))
  return (
    <Form session={session} action={PATH} class="note warn stack">
      <input type="hidden" name={field} value={to} />
      <Shown name={field} value={from} />
      <input type="hidden" name="shorten_from" value={String(from)} />
      <p role="alert">
        <b>
          Shorten {change.replace('_', ' ')} {from !== null && `from ${period(from)} `}to {period(to)}?
        </b>{' '}
        {erases} Nothing has changed yet.
      </p>
      <div class="buttons">
        <a class="button" href={PATH}>
          Keep {period(from)}
        </a>
        <button type="submit" class="destroy" name="change" value={change}>
          Shorten and erase
        </button>
      </div>
    </Form>
  )
}
