// Telling the model, beside a tool's result, that the call ran with other arguments than it proposed.
import { isPlainObject } from './snapshot.js'

/** Adds the notice to a string or a plain object. A value of any other type has no room for it. */
export function withNotice<Value>(value: Value, notice: string | undefined): Value {
  if (notice === undefined) return value
  if (typeof value === 'string') return `${value}\n\n${notice}` as Value
  return isPlainObject(value) ? { ...value, holdpoint_notice: notice } : value
}

/** Like `withNotice`, for a result that only a model reads: what has no room is wrapped. */
export function resultWithNotice(value: unknown, notice: string | undefined): unknown {
  const hasRoom = notice === undefined || typeof value === 'string' || isPlainObject(value)
  return withNotice(hasRoom ? value : { result: value }, notice)
}
