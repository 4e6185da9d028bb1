// Who approved what, with which arguments, and whether it ran: one row for each call.
import { type Request, Router } from 'express'
import type { JSX } from 'preact'
import { allApprovals, type CountedPage } from '../../../core/approvals/list/list.js'
import { APPROVAL_COLUMNS } from '../../../core/log/download.js'
import { reviewerViews } from '../../../core/present/views.js'
import { AMENDED, stateInWords } from '../../../core/review/amendment.js'
import { withinBytes } from '../../../platform/db/page.js'
import { Refusal } from '../../../protocol/errors.js'
import type { ReviewerView } from '../../../protocol/schemas/approval.js'
import { listedState } from '../../../protocol/schemas/approval-list.js'
import { plural, visible } from '../../../protocol/text.js'
import { authorize, type ConsoleSession } from '../access/session.js'
import { MAX_SHOWN_BYTES } from '../approvals/call.js'
import { Badge, Empty, Facts, Time } from '../components/display.js'
import { Downloads, sendDownload } from '../components/download.js'
import { cancellation, utc } from '../components/format.js'
import { Page } from '../components/layout.js'
import { Pager } from '../components/paging.js'
import { Field, Options, Refused } from '../forms/controls.js'
import { type Fields, orRefusal, trimmedFieldsOf } from '../forms/fields.js'
import { pageHandler, type Reply } from '../handlers.js'
import type { ConsoleServices } from '../services.js'
import { approvalsQueryOf, CallFilters, isFiltered, Search } from './filters.js'
import { approvalPath } from './place.js'

const PATH = '/console/history'

const filtersOf = ({ query }: Request): Fields => ({ state: 'settled', ...trimmedFieldsOf(query) })

export function historyRoutes({ reads, browseApprovals }: ConsoleServices): Router {
  async function list(workspaceId: string, fields: Fields): Promise<JSX.Element> {
    const page = await browseApprovals(workspaceId, approvalsQueryOf({ order: 'newest', ...fields }))
    const sized = page.approvals.map((approval) => ({ ...approval, bytes: approval.argumentsBytes }))
    const shown = withinBytes(sized, MAX_SHOWN_BYTES)
    const nextCursor = shown.length < sized.length ? String(shown.at(-1)?.seq) : page.nextCursor
    const views: ReviewerView[] = []
    for await (const view of reviewerViews(reads, shown)) views.push(view)
    return <Records fields={fields} page={{ ...page, nextCursor }} views={views} />
  }

  async function show(session: ConsoleSession, request: Request): Promise<Reply> {
    const fields = filtersOf(request)
    const records = await orRefusal(() => list(session.principal.workspaceId, fields))
    const refusal = records instanceof Refusal ? records : undefined
    const downloads = !refusal && <Downloads path={PATH} filters={fields} />
    const page = (
      <Page session={session} section="History" title="History" aside={downloads}>
        <Filters fields={fields} />
        {refusal ? <Refused refusal={refusal} /> : records}
      </Page>
    )
    return { page, refusal }
  }

  return Router()
    .get(PATH, pageHandler('readRecords', show))
    .get(`${PATH}/download/:format`, (request, response) => {
      const { workspaceId } = authorize(response, 'readRecords').principal
      const items = allApprovals(
        reads,
        workspaceId,
        approvalsQueryOf({ ...filtersOf(request), limit: '500' }),
      )
      return sendDownload(request, response, { name: 'approvals', columns: APPROVAL_COLUMNS, items })
    })
}

function Filters({ fields }: { fields: Fields }): JSX.Element {
  return (
    <form class="card fields" action={PATH} aria-label="Filters">
      <CallFilters fields={fields} />
      <Field label="State">
        <select name="state">
          <Options values={listedState.options} chosen={fields.state} />
        </select>
      </Field>
      <Search fields={fields} label="Target, rule or id" />
      <div class="buttons">
        <button type="submit" class="primary">
          Filter
        </button>
        {isFiltered(fields) && <a href={PATH}>Clear</a>}
      </div>
    </form>
  )
}

interface RecordsProps {
  fields: Fields
  page: CountedPage
  views: ReviewerView[]
}

function Records({ fields, page, views }: RecordsProps): JSX.Element {
  if (page.total === 0)
    return (
      <Empty title="No call matches">
        The period is that of the hold. Names must match exactly, and a settled call's arguments are not
        searched.
      </Empty>
    )
  return (
    <>
      <div class="toolbar">
        <p>{plural(page.total, 'call')}</p>
        <Pager path={PATH} fields={fields} page={page} />
      </div>
      <ol class="stack">
        {views.map((view) => (
          <Record view={view} />
        ))}
      </ol>
    </>
  )
}

function Record({ view }: { view: ReviewerView }): JSX.Element {
  const { id, state, votes, decided_at, decided_by, reason, claimed_at, outcome } = view
  const by = (actor: string | null, at: string, why: string | null): string =>
    `${actor} at ${utc(at)}${why ? `: ${why}` : ''}`
  const { amendment, amends } = view
  const isCovered = view.standing_id !== null && !view.standing
  const linkTo = (other: string | null | undefined): JSX.Element | null =>
    other ? <a href={approvalPath(other)}>{other}</a> : null
  const noOutcome = claimed_at && 'Not reported, so it may or may not have run'
  return (
    <li class="card record">
      <p class="call">
        <a href={approvalPath(id)}>
          <code>{view.tool_name}</code>
        </a>
        <span>
          by <bdi>{view.agent}</bdi>
        </span>
        <Badge of={stateInWords(view)} />
        <Time at={view.created_at} />
      </p>
      <Facts
        rows={[
          ['Unseen', isCovered ? 'No person saw this call. A standing approval covered it' : null],
          ['Standing approval', linkTo(isCovered ? view.standing_id : null)],
          ...votes.map((vote): [string, string] => [
            isCovered ? 'Granted by' : 'Approved by',
            by(vote.actor, vote.at, vote.reason),
          ]),
          [
            amendment ? 'Changed by' : 'Rejected by',
            state === 'rejected' && decided_at
              ? by(decided_by, decided_at, amendment ? (reason?.replace(`${AMENDED}: `, '') ?? null) : reason)
              : null,
          ],
          ['The changed call', linkTo(amendment?.approval_id)],
          ['Changed from', linkTo(amends)],
          ['Cancelled', state === 'cancelled' ? cancellation(reason) : null],
          ['Arguments', view.arguments === null ? 'Erased' : <code>{visible(view.arguments)}</code>],
          ['Claimed', claimed_at ? <Time at={claimed_at} /> : 'No, so it has not run'],
          ['Outcome', outcome ? by(outcome.status, outcome.at, outcome.summary) : noOutcome],
        ]}
      />
    </li>
  )
}
