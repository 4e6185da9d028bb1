// The form that adds or changes an upstream.
import type { JSX } from 'preact'
import {
  DEFAULT_TIMEOUT_SECONDS,
  DEFAULT_WAIT_SECONDS,
  isModelKind,
  type UpstreamView,
  upstreamKind,
} from '../../../protocol/schemas/upstream.js'
import type { ConsoleSession } from '../access/session.js'
import { Card } from '../components/display.js'
import { Field, Form, Options, Shown } from '../forms/controls.js'
import { type Fields, withoutUserInfo } from '../forms/fields.js'
import { durationText, SECRETS } from './upstream-fields.js'

export const UPSTREAMS_PATH = '/console/upstreams'

export const ON_REFUSAL = { tell_model: 'Tell the model, and ask it again', error: 'Give the agent an error' }

function defaultWait(stored: UpstreamView | undefined): string {
  const { mcp, openai } = DEFAULT_WAIT_SECONDS
  return stored
    ? durationText(DEFAULT_WAIT_SECONDS[stored.kind])
    : `${durationText(mcp)} for mcp, ${durationText(openai)} for a model`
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
          {input('wait_seconds', 'Wait for a reviewer', { placeholder: defaultWait(stored) })}
          {input('timeout_seconds', 'Wait for the server', {
            placeholder: durationText(DEFAULT_TIMEOUT_SECONDS),
          })}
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
        {(!stored || isModelKind(stored.kind)) && (
          <details open={isModelKind(values.kind)}>
            <summary>For a model: refusals and prices</summary>
            <div class="stack">
              <Field label="When a call is denied, rejected or expired">
                <select name="on_refusal">
                  {Object.entries(ON_REFUSAL).map(([value, words]) => (
                    <option value={value} selected={value === values.on_refusal}>
                      {words}
                    </option>
                  ))}
                </select>
              </Field>
              <Field label="Prices, one model to a line: its name, then dollars for a million input and output tokens. Others have their list price">
                <textarea name="prices" rows={3} spellcheck={false} placeholder="my-model 2.5 10">
                  {values.prices}
                </textarea>
              </Field>
            </div>
          </details>
        )}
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
