// Which refusals are told to the model, and in what words.
import type { ErrorAnswer } from '../../../core/gate/settle.js'
import { threaded } from '../../../platform/threads/pool.js'
import { causeOf, refusalText } from '../../../protocol/advice.js'
import { loadOf, SMALL_BYTES } from '../../exchange.js'
import type { RelayExchange } from '../exchange.js'
import type { KeptReply } from '../holding/kept.js'
import { workOf } from '../reading/reply.js'
import type { Turn } from './dialect.js'
import { turnOf } from './writing.js'

const MAX_ROUNDS = 3
/** After a refusal with one of these reason codes, asking the model again would only cost money. */
const FINAL: unknown[] = ['stopped', 'cost_cap', 'unreadable_call', 'approval_cancelled']
const NOT_RUN_WITH_OTHERS =
  'Holdpoint did not run this call, because another call of the same reply was refused.\nMake it again if it is still needed without that one.'

const turnOnAnyThread = threaded('turnOf', turnOf, SMALL_BYTES)

/** Whether a call was denied, rejected or expired. */
export const isCallRefused = ({ error }: ErrorAnswer): boolean =>
  error.code === 'firewall_blocked' && !FINAL.includes(error.metadata?.reason_code)

/** The turns to add to the next request, or undefined if the model is not asked again. `refusals[i]` is for `calls[i]`. */
export async function turnsAfter(
  exchange: RelayExchange,
  { reply, calls, turns = [] }: KeptReply,
  refusals: (ErrorAnswer | undefined)[],
): Promise<Turn[] | undefined> {
  const given = refusals.filter((refusal) => refusal !== undefined)
  if (turns.length >= MAX_ROUNDS || given.length === 0 || !given.every(isCallRefused)) return undefined
  const results = calls.map(({ id = '' }, index): [string, string] => {
    const error = refusals[index]?.error
    return [
      id,
      error ? refusalText({ code: causeOf(error) ?? 'denied', message: error.message }) : NOT_RUN_WITH_OTHERS,
    ]
  })
  const turn = await turnOnAnyThread({ reply, results }, loadOf(exchange, workOf(reply)))
  return turn && [...turns, turn]
}
