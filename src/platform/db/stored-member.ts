// Looks into JSON that is stored as text. It cannot be cast to `json`, whose operators fail on a NUL.
import { type SQL, type SQLWrapper, sql } from 'drizzle-orm'

/** A member as it is stored. No string can imitate one, because a quote inside a string is escaped. */
export const memberText = (name: string, value: string): string =>
  JSON.stringify({ [name]: value }).slice(1, -1)

export function hasMember(column: SQLWrapper, name: string, value: string): SQL {
  return sql`strpos(${column}, ${memberText(name, value)}) > 0`
}
