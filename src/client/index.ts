// `holdpoint/client`. Everything named here is public for good.
export type { Answer, Approval, Call, CallDetails, Client, ClientOptions } from './client.js'
export { createClient } from './client.js'
export { HoldpointError, type HoldpointErrorCode } from './error.js'
export {
  type Attempt,
  type CallOptions,
  type Grant,
  type Guarded,
  type GuardOptions,
  guard,
} from './guard.js'
export { idempotencyKey } from './perform.js'
export { ReceiptError, type ReceiptOptions, verifyReceipt } from './receipt.js'
