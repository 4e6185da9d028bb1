import type { Outcome } from '../protocol/schemas/call.js'
import { visibleLines } from '../protocol/text.js'
import type { Substitute } from './changes.js'

const DO_NOT_RETRY = 'Do not retry it or work around it; tell the user.'
const NOBODY_DECIDED = 'Ask the user before you try again.'
const NOT_YOUR_FAULT = 'Tell the user that the approval gate needs attention.'

/** Every reason why a tool did not run, with what a model should do about it. */
const ADVICE = {
  denied: DO_NOT_RETRY,
  rejected: DO_NOT_RETRY,
  expired: NOBODY_DECIDED,
  cancelled: NOBODY_DECIDED,
  timed_out: NOBODY_DECIDED,
  already_ran: 'Do not repeat it.',
  too_many_pending: 'Try again once earlier calls are decided.',
  invalid_call: 'Correct the call before you try again.',
  not_found: NOT_YOUR_FAULT,
  unauthorized: NOT_YOUR_FAULT,
  unreachable: NOT_YOUR_FAULT,
}

export type HoldpointErrorCode = keyof typeof ADVICE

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
  const how = outcome ? `it ${outcome.status}` : 'no outcome was reported'
  const message = `the same call already ran under approval ${approvalId}, and ${how}`
  return new HoldpointError('already_ran', message, { approvalId, outcome: outcome ?? undefined })
}

/** What a model reads in place of the tool's result. */
export function refusalText({ code, message }: HoldpointError): string {
  return `Holdpoint did not run this call: ${message}\n${ADVICE[code]}`
}
