import { alreadyRanMessage, type RefusalCause } from '../protocol/advice.js'
import type { Substitute } from '../protocol/changes.js'
import type { Outcome } from '../protocol/schemas/call.js'
import { visibleLines } from '../protocol/text.js'

export { refusalText } from '../protocol/advice.js'

export type HoldpointErrorCode = RefusalCause

type Details = Partial<Pick<HoldpointError, 'approvalId' | 'reason' | 'outcome' | 'substitute'>>

/** The gate did not say yes, so the tool was not called. */
export class HoldpointError extends Error {
  override readonly name = 'HoldpointError'
  /** The approval concerned, if the call was held. */
  approvalId: string | undefined
  /** The reviewer's reason for `rejected`; `withdrawn` or the like for `cancelled`. */
  readonly reason: string | undefined
  /** For `already_ran`: how the earlier run went, if that was reported. */
  readonly outcome: Outcome | undefined
  /** The cleaned or amended call that the gate offers instead. Only `client.evaluate` leaves it to you. */
  readonly substitute: Substitute | undefined

  constructor(
    readonly code: HoldpointErrorCode,
    message: string,
    details: Details = {},
  ) {
    super(visibleLines(message))
    this.approvalId = details.approvalId
    this.reason = details.reason
    this.outcome = details.outcome
    this.substitute = details.substitute
  }
}

export function alreadyRan(approvalId: string, outcome: Outcome | null): HoldpointError {
  const message = alreadyRanMessage(approvalId, outcome)
  return new HoldpointError('already_ran', message, { approvalId, outcome: outcome ?? undefined })
}
