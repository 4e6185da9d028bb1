// The pieces that pages are made of.
import type { ComponentChildren, JSX } from 'preact'
import type { Refusal } from '../protocol/errors.js'
import { visible } from '../protocol/text.js'
import type { Visit } from './visit.js'
import { sentence, utc } from './words.js'

interface Parent {
  children?: ComponentChildren
}

const TONES: Record<string, string | undefined> = {
  approved: 'good',
  allow: 'good',
  succeeded: 'good',
  pending: 'warn',
  pending_approval: 'warn',
  escalated: 'warn',
  high: 'warn',
  rejected: 'bad',
  refused: 'bad',
  deny: 'bad',
  failed: 'bad',
  critical: 'bad',
  irreversible: 'bad',
}

/** A state, a verdict, a risk or an event's type, in its colour. */
export function Badge({ of, children }: { of: string } & Parent): JSX.Element {
  return <span class={`badge ${TONES[of] ?? ''}`}>{children ?? of.replaceAll('_', ' ')}</span>
}

export function Time({ at }: { at: Date | string }): JSX.Element {
  return <time dateTime={new Date(at).toISOString()}>{utc(at)}</time>
}

export function Card({ title, children }: { title: string } & Parent): JSX.Element {
  return (
    <section class="card" aria-label={title}>
      <h2>{title}</h2>
      {children}
    </section>
  )
}

export function Empty({ title, children }: { title: string } & Parent): JSX.Element {
  return (
    <div class="empty">
      <h2>{title}</h2>
      <p>{children}</p>
    </div>
  )
}

/** Rows without a value are left out. Text may be an agent's, so its invisible characters are spelled out. */
export function Facts({
  rows,
}: {
  rows: [label: string, value: JSX.Element | string | null][]
}): JSX.Element {
  return (
    <dl class="facts">
      {rows
        .filter(([, value]) => value !== null)
        .map(([label, value]) => (
          <div>
            <dt>{label}</dt>
            <dd>{typeof value === 'string' ? visible(value) : value}</dd>
          </div>
        ))}
    </dl>
  )
}

/** Links to the variants of one page. */
export function Tabs({
  label,
  tabs,
}: {
  label: string
  tabs: [name: string, href: string, isCurrent: boolean][]
}): JSX.Element {
  return (
    <nav class="tabs" aria-label={label}>
      {tabs.map(([name, href, isCurrent]) => (
        <a href={href} aria-current={isCurrent ? 'true' : undefined}>
          {name}
        </a>
      ))}
    </nav>
  )
}

export function Refused({ refusal }: { refusal: Refusal | undefined }): JSX.Element | null {
  if (!refusal) return null
  return (
    <p class="note bad" role="alert">
      {sentence(visible(refusal.message))}
    </p>
  )
}

export function Form({
  visit,
  children,
  ...form
}: { visit: Visit; action: string; class?: string } & Parent): JSX.Element {
  return (
    <form method="post" {...form}>
      <input type="hidden" name="form_token" value={visit.formToken} />
      {children}
    </form>
  )
}

export function Field({ label, children }: { label: string } & Parent): JSX.Element {
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: the control is the child
    <label class="field">
      <span>{label}</span>
      {children}
    </label>
  )
}

export function Options({
  values,
  chosen,
}: {
  values: readonly string[]
  chosen: string | undefined
}): JSX.Element {
  return (
    <>
      {values.map((value) => (
        <option value={value} selected={value === chosen}>
          {value || 'any'}
        </option>
      ))}
    </>
  )
}

interface ConfirmProps extends Parent {
  id: string
  /** The words and class of the button that asks. The child is the button that submits. */
  label: string
  class: string
  title: string
  consequence: string
}

/** A button that asks before its form is sent. */
export function Confirm({ id, label, title, consequence, children, ...button }: ConfirmProps): JSX.Element {
  return (
    <>
      <button type="button" popovertarget={id} {...button}>
        {label}
      </button>
      <div id={id} class="confirm" popover="auto" role="alertdialog" aria-label={title}>
        <h2>{title}</h2>
        <p>{consequence}</p>
        <div class="buttons">
          <button type="button" popovertarget={id} popovertargetaction="hide">
            Go back
          </button>
          {children}
        </div>
      </div>
    </>
  )
}
