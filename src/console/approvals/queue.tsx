// The queue links to each call and decides none: Approve is offered only below the whole call.
import { Router } from 'express'
import type { JSX } from 'preact'
import { listApprovals } from '../../approvals/list/list.js'
import type { TrackedApproval } from '../../approvals/read.js'
import { type ApprovalsQuery, approvalsQuery } from '../../protocol/approval-list.js'
import { validate } from '../../protocol/validate.js'
import { authorize } from '../access/session.js'
import { Badge, Empty, Tabs } from '../components/display.js'
import { brief, duration } from '../components/format.js'
import { Page, sendPage } from '../components/layout.js'
import { fieldsOf } from '../forms/fields.js'
import type { ConsoleServices } from '../services.js'

const PATH = '/console/approvals'

export function queueRoutes({ reads }: ConsoleServices): Router {
  return Router().get(PATH, async (request, response) => {
    const session = authorize(response, 'developer')
    const { state: _, ...fields } = fieldsOf(request.query)
    const query = validate(approvalsQuery, fields)
    const { approvals, nextCursor } = await listApprovals(reads, session.principal.workspaceId, query)
    const count = `${approvals.length}${nextCursor ? '+' : ''}`
    const tabs = (
      <Tabs
        label="Lists"
        tabs={[
          ['Pending', PATH, !query.unreported],
          ['Claimed, no outcome', `${PATH}?unreported=true`, query.unreported],
        ]}
      />
    )
    sendPage(
      response,
      <Page
        session={session}
        section="Queue"
        title={`Queue (${count})`}
        heading="Queue"
        aside={tabs}
        refreshFrom={request.originalUrl}
      >
        <div class="toolbar">
          <p role="status" id="count" data-live>
            {count} {query.unreported ? 'without an outcome' : 'waiting'}
            {query.cursor ? ' on this page' : ', oldest first'}
          </p>
          <span id="next-page" data-live>
            {nextCursor && (
              <a href={`${PATH}?${new URLSearchParams({ ...fields, cursor: nextCursor })}`}>Next page</a>
            )}
          </span>
        </div>
        <ol id="queue" data-list data-until={nextCursor}>
          {approvals.map((approval) => (
            <Row approval={approval} />
          ))}
        </ol>
        <EmptyQueue query={query} />
      </Page>,
    )
  })
}

/** This is always on the page, and the stylesheet shows it while the list is empty. */
function EmptyQueue({ query }: { query: ApprovalsQuery }): JSX.Element {
  if (query.cursor)
    return (
      <Empty title="Nothing is left on this page">
        <a href={PATH}>Back to the start of the queue</a>
      </Empty>
    )
  if (query.unreported)
    return (
      <Empty title="No outcome is missing">
        An approved call is listed here from its claim until its agent reports how it went.
      </Empty>
    )
  return (
    <Empty title="Nothing is waiting">
      A held call appears here by itself. Past decisions are under <a href="/console/events">Events</a>.
    </Empty>
  )
}

function Row({ approval }: { approval: TrackedApproval }): JSX.Element {
  const { id, seq, agent, bound, ruling, claimedAt } = approval
  return (
    <li id={`approval-${id}`} data-position={seq}>
      <a href={`${PATH}/${id}`}>
        <div>
          <p class="call">
            <code>{bound.tool_name}</code>
            <span>
              by <bdi>{agent}</bdi>
            </span>
            {ruling.risk && <Badge of={ruling.risk}>{ruling.risk} risk</Badge>}
            {ruling.reversibility === 'irreversible' && <Badge of="irreversible" />}
          </p>
          <p class="muted">Held because {brief(ruling.because, 300)}</p>
        </div>
        <p
          class="timing"
          id={`timing-${id}`}
          data-live
          data-gone={claimedAt ? 'Outcome reported' : 'Left the queue'}
        >
          {timingOf(approval).map((line) => (
            <span>{line}</span>
          ))}
        </p>
        <span class="button">Review</span>
      </a>
    </li>
  )
}

function timingOf({ createdAt, claimedAt, expiresAt, votes, ruling }: TrackedApproval): string[] {
  const secondsUntil = (time: Date): number => (time.getTime() - Date.now()) / 1000
  if (claimedAt) return [`Claimed ${duration(-secondsUntil(claimedAt))} ago`]
  const { minApprovals } = ruling.review
  return [
    `Held ${duration(-secondsUntil(createdAt))} ago`,
    expiresAt ? `Expires in ${duration(secondsUntil(expiresAt))}` : 'Never expires',
    ...(minApprovals > 1 ? [`${votes.length} of ${minApprovals} approvals`] : []),
  ]
}
