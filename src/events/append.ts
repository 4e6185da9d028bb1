import { sql } from 'drizzle-orm'
import { input, statement } from '../db/statement.js'
import type { Store } from '../db/store.js'
import type { ArgumentsCopy } from '../policy/mask.js'
import type { Verdict } from '../protocol/call.js'
import type { EventType } from '../protocol/event.js'

export interface NewEvent {
  workspaceId: string
  type: EventType
  /** `agent:<name>`, `key:<name>`, `slack:<user id>`, `callback` or `system`. */
  actor: string
  call?: string
  agent?: string
  tool?: string
  verdict?: Verdict
  /** The fields that this type adds. Never a secret or an argument. */
  detail?: Record<string, unknown>
  copy?: ArgumentsCopy
}

export const SYSTEM = 'system'

export const agentActor = (name: string): string => `agent:${name}`
export const slackActor = (userId: string): string => `slack:${userId}`

/** The Slack user behind an actor, whether they clicked or used a key that names them. */
export function slackUserOf(actor: string): string | undefined {
  return /^slack:([A-Z0-9]+)/.exec(actor)?.[1]
}

export const copyContext = (call: string | null | undefined): string => `copy ${call}`

const insert = statement<object[]>(
  'append_events',
  sql`insert into events (workspace_id, type, actor, call, agent, tool, verdict, detail, sealed_copy)
    select * from json_to_recordset(${input}) as event(
      "workspaceId" text, type text, actor text, call text, agent text, tool text, verdict text,
      detail text, copy text)
    on conflict (call) where type = 'outcome' do nothing`,
)

/** Appends in order. A second outcome for one call is dropped: the first report stands. */
export async function appendEvents({ db, cipher }: Store, events: NewEvent[]): Promise<void> {
  if (events.length === 0) return
  const rows = events.map((event) => ({
    ...event,
    detail: JSON.stringify(event.detail ?? {}),
    copy: event.copy && cipher.seal(JSON.stringify(event.copy), copyContext(event.call)),
  }))
  await insert(db, rows)
}
