import { Router } from 'express'
import type { JSX } from 'preact'
import { verdict } from '../../protocol/call.js'
import { Refusal } from '../../protocol/errors.js'
import { type EventPage, type EventView, eventsQuery, eventType } from '../../protocol/event.js'
import { visibleLines } from '../../protocol/text.js'
import { validate } from '../../protocol/validate.js'
import { authorize } from '../access/session.js'
import { Badge, Empty, Facts, Time } from '../components/display.js'
import { cancellation } from '../components/format.js'
import { Page, sendPage } from '../components/layout.js'
import { Field, Options, Refused } from '../forms/controls.js'
import { asUtc, type Fields, orRefusal, trimmedFieldsOf } from '../forms/fields.js'
import type { ConsoleServices } from '../services.js'

const PATH = '/console/events'

export function eventRoutes({ auditLog }: ConsoleServices): Router {
  return Router().get(PATH, async (request, response) => {
    const session = authorize(response, 'developer')
    const filters = trimmedFieldsOf(request.query)
    const page = await orRefusal(() => {
      const query = validate(eventsQuery, { ...filters, since: asUtc(filters.since) })
      return auditLog.list(session.principal.workspaceId, query)
    })
    sendPage(
      response,
      <Page session={session} section="Events" title="Events">
        <Filters filters={filters} />
        {page instanceof Refusal ? <Refused refusal={page} /> : <Events page={page} filters={filters} />}
      </Page>,
      page instanceof Refusal ? page : undefined,
    )
  })
}

function Filters({ filters }: { filters: Fields }): JSX.Element {
  return (
    <form class="card fields" action={PATH} aria-label="Filters">
      <Field label="Type">
        <select name="type">
          <Options values={['', ...eventType.options]} chosen={filters.type} />
        </select>
      </Field>
      <Field label="Verdict">
        <select name="verdict">
          <Options values={['', ...verdict.options]} chosen={filters.verdict} />
        </select>
      </Field>
      <Field label="Agent">
        <input name="agent" value={filters.agent} />
      </Field>
      <Field label="Tool">
        <input name="tool" value={filters.tool} />
      </Field>
      <Field label="Call or approval id">
        <input name="call" value={filters.call} />
      </Field>
      <Field label="Since (UTC)">
        <input type="datetime-local" name="since" value={filters.since} />
      </Field>
      <div class="buttons">
        <button type="submit" class="primary">
          Filter
        </button>
        {Object.keys(filters).length > 0 && <a href={PATH}>Clear</a>}
      </div>
    </form>
  )
}

function Events({ page, filters }: { page: EventPage; filters: Fields }): JSX.Element {
  if (page.events.length === 0) {
    return <Empty title="No event matches">Agent and tool names must match exactly.</Empty>
  }
  return (
    <>
      <ol class="events">
        {page.events.map((event) => (
          <li>
            <Event event={event} />
          </li>
        ))}
      </ol>
      {page.next_cursor && (
        <p>
          <a class="button" href={`${PATH}?${new URLSearchParams({ ...filters, cursor: page.next_cursor })}`}>
            Next page
          </a>
        </p>
      )}
    </>
  )
}

function Event({ event }: { event: EventView }): JSX.Element {
  const { id: _, at, type, actor, call, ...details } = event
  if (type === 'cancelled') details.reason = cancellation(details.reason)
  const hasApproval = type === 'evaluated' ? event.verdict === 'pending_approval' : type !== 'outcome'
  const result = type === 'outcome' ? String(event.status) : event.verdict
  return (
    <details>
      <summary>
        <Time at={at} />
        <span>
          <Badge of={type} /> {result && <Badge of={result} />}
        </span>
        <span>{event.tool && <code>{event.tool}</code>}</span>
        <bdi class="muted">{actor}</bdi>
      </summary>
      <Facts rows={Object.entries({ call, ...details }).map(([name, value]) => [name, textOf(value)])} />
      {call && (
        <p class="buttons">
          {hasApproval && <a href={`/console/approvals/${call}`}>Open the approval</a>}
          <a href={`${PATH}?call=${call}`}>All events of this call</a>
        </p>
      )}
    </details>
  )
}

function textOf(value: unknown): JSX.Element | null {
  if (value === null || (Array.isArray(value) && value.length === 0)) return null
  return <bdi>{visibleLines(typeof value === 'string' ? value : JSON.stringify(value))}</bdi>
}
