// The sandbox's Slack team: who is in it, and what has been posted.
import type { KnownBlock, View } from '@slack/types'

export const SANDBOX_TEAM = 'T0SANDBOX'
export const SANDBOX_CHANNEL = 'C0SANDBOX'

const MAX_MESSAGES = 200

/** One account for each kind of reviewer. */
export const USERS: Record<string, { name: string; is_admin?: boolean; is_restricted?: boolean }> = {
  U0ADMIN: { name: 'admin', is_admin: true },
  U0ADMIN2: { name: 'second admin', is_admin: true },
  U0MEMBER: { name: 'member' },
  U0GUEST: { name: 'guest', is_restricted: true },
}

export interface Message {
  ts: string
  channel: string
  text: string
  blocks?: KnownBlock[]
  thread_ts?: string
  /** Set on a message that only this user sees. */
  onlyFor?: string
}

export type OpenView = View & { id: string; errors?: Record<string, string> }

export interface Team {
  messages: Message[]
  /** By user. */
  modals: Map<string, OpenView>
  homes: Map<string, OpenView>
  /** Rises with every change, so that the page knows when to reload. */
  revision: number
}

export function createTeam(): Team {
  return { messages: [], modals: new Map(), homes: new Map(), revision: 0 }
}

export function addMessage(team: Team, message: Omit<Message, 'ts'>): Message {
  const added = {
    ...message,
    ts: `${Math.floor(Date.now() / 1000)}.${String(++team.revision).padStart(6, '0')}`,
  }
  if (team.messages.push(added) > MAX_MESSAGES) team.messages.shift()
  return added
}
