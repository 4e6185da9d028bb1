import type { Logger } from 'pino'
import type { BrowseApprovals } from '../approvals/list/list.js'
import type { FindApproval } from '../approvals/read.js'
import type { Decide } from '../approvals/review/decide.js'
import type { Watcher } from '../approvals/watch.js'
import type { AuditLog } from '../audit/log.js'
import type { Signer } from '../audit/signer.js'
import type { Rotation } from '../db/encryption/rotation.js'
import type { Store } from '../db/store.js'
import type { RecordCost } from '../gate/facts/costs.js'
import type { Gate } from '../gate/gate.js'
import type { Outbound } from '../outbound/outbound.js'
import type { Check } from '../protocol/schemas/workspace.js'
import type { Keyring } from '../workspaces/keyring.js'
import type { Upstreams } from '../workspaces/upstreams.js'
import type { UpstreamClient } from '../workspaces/upstreams-client.js'

/** What the routes call. */
export interface Services {
  store: Store
  /** For lists and reports, which must never take the gate's connections. */
  reads: Store
  auditLog: AuditLog
  signer: Signer
  rotation: Rotation
  keyring: Keyring
  gate: Gate
  recordCost: RecordCost
  outbound: Outbound
  upstreams: Upstreams
  upstreamClient: UpstreamClient
  findApproval: FindApproval
  browseApprovals: BrowseApprovals
  decide: Decide
  watcher: Watcher
  log: Logger
  slack: {
    state: () => string
    diagnose: (workspaceId: string) => Promise<Check[]>
  }
  metrics: {
    countVerdict: (verdict: string) => void
    timeRequest: (route: string, status: number, seconds: number) => void
    render: () => Promise<{ contentType: string; text: string }>
  }
}
