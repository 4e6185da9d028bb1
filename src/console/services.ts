import type { Logger } from 'pino'
import type { BrowseApprovals } from '../approvals/list/list.js'
import type { FindApproval } from '../approvals/read.js'
import type { Decide } from '../approvals/review/decide.js'
import type { Person } from '../approvals/review/person.js'
import type { AuditLog } from '../audit/log.js'
import type { Store } from '../db/store.js'
import type { Outbound } from '../outbound/outbound.js'
import type { Keyring } from '../workspaces/keyring.js'
import type { SlackUser } from '../workspaces/sessions.js'
import type { Upstreams } from '../workspaces/upstreams.js'

export interface SignedInPerson extends Person {
  /** The policy's user groups that they are known to be in. */
  policyGroups: () => Promise<string[]>
}

/** What the console's pages call. */
export interface ConsoleServices {
  store: Store
  /** For lists and reports, which must never take the gate's connections. */
  reads: Store
  auditLog: AuditLog
  keyring: Keyring
  outbound: Outbound
  upstreams: Upstreams
  findApproval: FindApproval
  browseApprovals: BrowseApprovals
  decide: Decide
  slack: {
    state: () => string
    identify: (user: SlackUser, afresh: boolean) => Promise<SignedInPerson>
  }
  log: Logger
  publicUrl: string | undefined
}
