import type { JSX } from 'preact'
import { MAX_REPLAYED } from '../../../core/learning/learning.js'
import { describeReplay, type ReplayReport } from '../../../policy/trials/replay.js'
import { plural } from '../../../protocol/text.js'
import { Card } from '../components/display.js'
import { brief, number } from '../components/format.js'

const MAX_LISTED = 20

/** The calls that a draft would let run although a person rejected or changed them. */
export function RejectedCalls({ report }: { report: ReplayReport }): JSX.Element | null {
  const { rejected } = report
  if (rejected.length === 0) return null
  return (
    <div class="note bad" role="alert">
      <b>{describeReplay(report).rejected} It is not saved.</b>
      <ul class="problems">
        {rejected
          .slice(-MAX_LISTED)
          .reverse()
          .map(({ call, tool, arguments: text, changed, by, reason, rule, certain }) => (
            <li>
              <a href={`/console/approvals/${call}`}>{brief(tool, 100)}</a>,{' '}
              {changed ? 'changed' : 'rejected'} by {brief(by, 100)}
              {reason && <q> {brief(reason, 200)}</q>}, {certain ? 'would' : 'might'} run by{' '}
              <b>{brief(rule, 100)}</b>
              <pre>{brief(text ?? 'Its arguments are erased.', 300)}</pre>
            </li>
          ))}
      </ul>
      {rejected.length > MAX_LISTED && <p>And {plural(rejected.length - MAX_LISTED, 'older one')}.</p>}
    </div>
  )
}

export function Replay({ report }: { report: ReplayReport }): JSX.Element {
  const { calls, cards, unknown } = describeReplay(report)
  return (
    <Card title="Replayed over the recorded calls">
      <p>
        <b>{cards}</b>{' '}
        {report.rejected.length === 0 && 'No call that a person rejected or changed would run.'}
      </p>
      <p class="muted">
        {calls} {unknown} {report.calls >= MAX_REPLAYED && `These are the newest ${number(MAX_REPLAYED)}.`}
      </p>
      <ul>
        {report.changes.slice(0, MAX_LISTED).map(({ calls, tool, from, to, rule }) => (
          <li>
            {plural(calls, 'call')} of <code>{brief(tool, 100)}</code> from {from} to {to}, by{' '}
            {brief(rule, 100)}
          </li>
        ))}
      </ul>
    </Card>
  )
}
