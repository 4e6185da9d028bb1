import { type DestinationStream, type Logger, pino } from 'pino'
import { withoutParameters } from '../platform/db/errors.js'

/** An error's own fields can hold a query's parameters or a request's token, so only these are logged. */
function serializeError(error: unknown): object {
  const { name, code, message, stack = '' } = withoutParameters(error)
  // PostgreSQL's data errors and JSON.parse both quote the value that they refused.
  const quotesData = /^2[23]/.test(String(code)) || name === 'SyntaxError'
  const frames = stack.split('\n').filter((line) => line.startsWith('    at '))
  return { type: name, code, message: quotesData ? undefined : message, stack: frames.join('\n') }
}

export function createLog(level: string, destination?: DestinationStream): Logger {
  return pino(
    {
      level,
      serializers: { err: serializeError },
      formatters: { level: (label) => ({ level: label }) },
      timestamp: pino.stdTimeFunctions.isoTime,
    },
    destination,
  )
}
