import { sql } from 'drizzle-orm'
import { input, statement } from '../../platform/db/statement.js'
import type { Store } from '../../platform/db/store.js'
import type { ArgumentsCopy } from '../../policy/secrets/copy.js'
import type { Verdict } from '../../protocol/schemas/call.js'
import type { CallEventType, EventDetail, EventType } from '../../protocol/schemas/event.js'

interface Origin {
  workspaceId: string
  /** `agent:<name>`, `key:<name>`, `slack:<user id>`, `callback` or `system`. */
  actor: string
}

/** The call that an event is about. */
export interface CallSubject {
  call: string
  agent: string
  tool: string
}

export type CallEntry = EventDetail<CallEventType> & { verdict?: Verdict; copy?: ArgumentsCopy }

export type NewEvent = Origin & ((CallEntry & CallSubject) | EventDetail<Exclude<EventType, CallEventType>>)

export const SYSTEM = 'system'

export const agentActor = (name: string): string => `agent:${name}`
export const slackActor = (userId: string): string => `slack:${userId}`

/** The Slack user behind an actor, whether they clicked or used a key that names them. */
export function slackUserOf(actor: string): string | undefined {
  return /^slack:([A-Z0-9]+)/.exec(actor)?.[1]
}

export const copyContext = (call: string | null): string => `copy ${call}`

interface EventRow extends Origin, Partial<CallSubject> {
  type: EventType
  verdict?: Verdict
  detail: string
  copy?: string
}

const insert = statement<EventRow[]>(
  'append_events',
  sql`insert into events (workspace_id, type, actor, call, agent, tool, verdict, detail, sealed_copy)
    select * from json_to_recordset(${input}) as event(
      "workspaceId" text, type text, actor text, call text, agent text, tool text, verdict text,
      detail text, copy text)
    on conflict (call) where type = 'outcome' do nothing`,
)

/** Appends in order. A second outcome for one call is dropped, so the first report stands. */
export async function appendEvents({ db, cipher }: Store, events: NewEvent[]): Promise<void> {
  if (events.length === 0) return
  const rows = events.map((event): EventRow => {
    const { workspaceId, type, actor } = event
    const detail = JSON.stringify(event.detail)
    if (!('call' in event)) return { workspaceId, type, actor, detail }
    const { call, agent, tool, verdict } = event
    const copy = event.copy && cipher.seal(JSON.stringify(event.copy), copyContext(call))
    return { workspaceId, type, actor, call, agent, tool, verdict, detail, copy }
  })
  await insert(db, rows)
}
