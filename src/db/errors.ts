import { DrizzleQueryError } from 'drizzle-orm'
import { Refusal } from '../protocol/errors.js'

const NETWORK = /^(?:E[A-Z_]{4,}|CONNECT|QUE(?:RY|UE)_TIMEOUT|CANCEL_|TLS_|TRANSACTION_ROLLED_BACK)/
// Lost connection, read-only standby, bad login, missing or closed database, deadlock, no resources, shutdown.
const PASSING_SQLSTATE = /^(?:08|25006|25P03|28|3D|40|53|55000|55P03|57|58)/

/** A query error quotes its parameters, which may be secrets. Only its cause is fit for a log. */
export function withoutParameters(error: unknown): Error & { code?: unknown } {
  const cause = error instanceof DrizzleQueryError ? error.cause : error
  return cause instanceof Error ? cause : new Error('unknown error')
}

/** What to tell a caller about any error. It is never a yes. */
export function refusalOf(error: unknown): Refusal {
  if (error instanceof Refusal) return error
  const code = String(withoutParameters(error).code)
  if (PASSING_SQLSTATE.test(code) || (NETWORK.test(code) && !code.startsWith('ERR_'))) {
    return new Refusal('unavailable', 'the database is unreachable; try again shortly')
  }
  return new Refusal('internal', "Holdpoint failed; the server's log has the cause")
}
