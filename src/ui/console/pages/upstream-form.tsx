// The form that adds or changes an upstream, and the request that it makes.
import type { JSX } from 'preact'
import { type UpstreamView, upstreamKind } from '../../../protocol/schemas/upstream.js'
import { InvalidFields } from '../../../protocol/validate.js'
import type { ConsoleSession } from '../access/session.js'
import { Card } from '../components/display.js'
import { Field, Form, Options, Shown } from '../forms/controls.js'
import { type Fields, withoutUserInfo } from '../forms/fields.js'

export const UPSTREAMS_PATH = '/console/upstreams'

/** These fields are never written back into a page. After a refusal they must be typed again, or given up. */
const SECRETS = { headers: 'the headers', client_secret: 'the client secret' }
const OAUTH_SETTINGS = ['token_url', 'client_id', 'scope', 'audience'] as const

export function fieldsFor(stored: UpstreamView): Fields {
  const { name, kind, url, oauth } = stored
  return {
    ...{ name, kind, url, ...oauth },
    agents: stored.agents.join(', '),
    wait_seconds: String(stored.wait_seconds),
    timeout_seconds: String(stored.timeout_seconds),
    shown_updated_at: stored.updated_at,
  }
}

function headerChangesOf(typed: Fields, stored: UpstreamView | undefined): Record<string, string | null> {
  const lines = typed.headers?.split('\n').filter((line) => line.trim()) ?? []
  const added = lines.map((line): [string, string] => {
    const [, name, value = ''] = /^\s*([^\s:]+)\s*:(.*)$/.exec(line) ?? []
    if (!name)
      throw new InvalidFields([{ field: 'headers', message: 'must be one to a line, as Name: value' }])
    return [name, value]
  })
  const names = new Set(added.map(([name]) => name.toLowerCase()))
  if (names.size < added.length)
    throw new InvalidFields([{ field: 'headers', message: 'must each be given once' }])
  const removed =
    stored?.header_names.filter((name) => typed[`remove_header_${name}`] && !names.has(name.toLowerCase())) ??
    []
  return Object.fromEntries([...removed.map((name) => [name, null]), ...added])
}

/** Undefined keeps the stored client, and null removes it. */
function oauthOf(typed: Fields, stored: UpstreamView | undefined): object | null | undefined {
  if (typed.remove_oauth && !typed.client_secret) return null
  const isBlank = OAUTH_SETTINGS.every((name) => !typed[name])
  const isUnchanged = OAUTH_SETTINGS.every((name) => typed[name] === stored?.oauth?.[name])
  if (!typed.client_secret && (isBlank || isUnchanged)) return undefined
  return Object.fromEntries([...OAUTH_SETTINGS, 'client_secret'].map((name) => [name, typed[name]]))
}

export function requestOf(typed: Fields, stored: UpstreamView | undefined): object {
  const missing = Object.keys(SECRETS).filter((field) => typed[`retype_${field}`] && !typed[field])
  if (missing.length)
    throw new InvalidFields(missing.map((field) => ({ field, message: 'must be typed again' })))
  const seconds = (text: string | undefined): number | null => (text ? Number(text) : null)
  return {
    kind: typed.kind,
    url: typed.url,
    header_changes: headerChangesOf(typed, stored),
    oauth: oauthOf(typed, stored),
    agents: typed.agents?.split(',').filter((glob) => glob.trim()) ?? (stored && []),
    wait_seconds: seconds(typed.wait_seconds),
    timeout_seconds: seconds(typed.timeout_seconds),
  }
}

interface FormProps {
  session: ConsoleSession
  /** The upstream that is being changed, if one is. */
  stored: UpstreamView | undefined
  values: Fields
  /** What the form held when it was refused, secrets included. */
  refused: Fields
}

export function UpstreamForm({ session, stored, values, refused }: FormProps): JSX.Element {
  const input = (name: string, label: string, attributes: object = {}): JSX.Element => (
    <Field label={label}>
      <input
        name={name}
        value={name.endsWith('url') ? withoutUserInfo(values[name]) : values[name]}
        {...attributes}
      />
    </Field>
  )
  const box = (name: string, label: string, checked = !!values[name]): JSX.Element => (
    <label>
      <input type="checkbox" name={name} checked={checked} /> {label}
    </label>
  )
  const retype = (field: keyof typeof SECRETS): JSX.Element | null =>
    refused[field] || refused[`retype_${field}`] ? (
      <p class="note warn">
        {box(
          `retype_${field}`,
          `Type ${SECRETS[field]} again: a secret is never sent back. Untick this to save without.`,
          true,
        )}
      </p>
    ) : null
  return (
    <Card title={stored ? `Edit ${stored.name}` : 'New upstream'}>
      <p class="muted">
        Credentials are encrypted, and never shown again. Those that you do not type anew or remove are kept;
        a new URL needs them again.
      </p>
      <Form session={session} action={UPSTREAMS_PATH} class="stack">
        {stored && <input type="hidden" name="edit" value={stored.name} />}
        {stored && <Shown name="updated_at" value={values.shown_updated_at} />}
        <div class="fields">
          {input('name', 'Name', { required: true, readonly: !!stored, maxlength: 64 })}
          <Field label="Kind">
            <select name="kind">
              <Options values={stored ? [stored.kind] : upstreamKind.options} chosen={values.kind} />
            </select>
          </Field>
          {input('url', 'URL', { required: true, placeholder: 'https://mcp.example.com/mcp' })}
        </div>
        <div class="fields">
          {input('agents', 'Agents (globs, with commas; none for http)', {
            placeholder: 'support-*, or * for all',
          })}
          {input('wait_seconds', 'Wait for a reviewer (seconds)', { inputmode: 'numeric' })}
          {input('timeout_seconds', 'Wait for the server (seconds)', { inputmode: 'numeric' })}
        </div>
        {retype('headers')}
        <Field label={stored ? 'Headers to add or replace, one to a line' : 'Headers, one to a line'}>
          <textarea name="headers" rows={2} spellcheck={false} placeholder="Authorization: Bearer …" />
        </Field>
        {stored?.header_names.map((name) => box(`remove_header_${name}`, `Remove the header ${name}`))}
        {retype('client_secret')}
        <details open={!!(values.token_url || refused.client_secret || refused.retype_client_secret)}>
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
        {stored?.oauth && box('remove_oauth', 'Remove the OAuth client')}
        <div class="buttons">
          <button type="submit" class="primary">
            Save upstream
          </button>
        </div>
      </Form>
    </Card>
  )
}
