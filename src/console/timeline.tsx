// What happened to one approval, from proposal to outcome.
import type { JSX } from 'preact'
import type { Approval } from '../approvals/approval.js'
import type { Store } from '../db/store.js'
import { listEvents } from '../events/list.js'
import type { EventType, EventView } from '../protocol/event.js'
import { Card, Time } from './parts.js'
import { brief } from './words.js'

const MAX_OF_EACH_TYPE = 20

const STEPS = {
  evaluated: 'Proposed and held',
  retried: 'Sent again',
  voted: 'Vote to approve',
  refused: 'Decision refused',
  escalated: 'Escalated',
  approved: 'Approved',
  rejected: 'Rejected',
  expired: 'Expired',
  cancelled: 'Cancelled',
  claimed: 'Claimed to run',
  outcome: 'Outcome reported',
} satisfies Partial<Record<EventType, string>>

type Step = keyof typeof STEPS

export interface History {
  events: EventView[]
  isWhole: boolean
}

/** Each type is read by itself, so that an agent's retries cannot push the decision off the page. */
export async function readHistory(store: Store, { workspaceId, id }: Approval): Promise<History> {
  const pages = await Promise.all(
    (Object.keys(STEPS) as Step[]).map((type) =>
      listEvents(store, workspaceId, { call: id, type, order: 'oldest', limit: MAX_OF_EACH_TYPE }),
    ),
  )
  return {
    events: pages.flatMap(({ events }) => events).sort((a, b) => Number(a.id) - Number(b.id)),
    isWhole: pages.every(({ next_cursor }) => next_cursor === null),
  }
}

export function Timeline({ id, history }: { id: string; history: History }): JSX.Element {
  return (
    <Card title="Timeline">
      <ol class="timeline">
        {history.events.map((event) => {
          const remark = remarkOf(event)
          return (
            <li class={event.type}>
              <b>{STEPS[event.type as Step]}</b> <bdi class="muted">{event.actor}</bdi>
              <Time at={event.at} />
              {remark && <p>{brief(remark, 300)}</p>}
            </li>
          )
        })}
      </ol>
      <p>
        {!history.isWhole && 'Some repeated events are left out. '}
        <a href={`/console/events?call=${id}`}>All events of this call</a>
      </p>
    </Card>
  )
}

function remarkOf({ type, reason, status }: EventView): string | null {
  if (type === 'outcome') return `The agent says that it ${status}.`
  return type === 'evaluated' || type === 'retried' || type === 'claimed' ? null : reason
}
