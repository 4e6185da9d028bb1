import type { Logger } from 'pino'
import type { Decide } from '../approvals/decide.js'
import type { FindApproval } from '../approvals/read.js'
import type { Store } from '../db/store.js'
import type { Keyring } from '../workspaces/keyring.js'

/** What the console's pages call. */
export interface ConsoleServices {
  store: Store
  keyring: Keyring
  findApproval: FindApproval
  decide: Decide
  slack: { state: () => string }
  log: Logger
  publicUrl: string | undefined
}
