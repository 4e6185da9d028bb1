import { type SQL, sql } from 'drizzle-orm'
import { PgDialect } from 'drizzle-orm/pg-core'
import type { Db } from './store.js'

/** The one parameter of a `statement`, as `json`. */
export const input = sql`${sql.placeholder('input')}::text::json`

type Statement<Input, Row> = (db: Db, input: Input) => Promise<Row[]>

/**
 * SQL for the hot path: built once, prepared once per connection, and usable in any transaction. It
 * takes one JSON value, so the same statement serves a batch of any size. The drivers agree on text,
 * booleans and `int`; cast every column to one of those.
 *
 * It goes through Drizzle's session, because the public `prepare` binds a statement to one connection or transaction.
 */
export function statement<Input, Row = never>(name: string, query: SQL): Statement<Input, Row> {
  const built = new PgDialect().sqlToQuery(query)
  return async (db, value) => {
    const prepared = db._.session.prepareQuery(built, undefined, name, false)
    const result = (await prepared.execute({ input: JSON.stringify(value) })) as Row[] | { rows: Row[] }
    return Array.isArray(result) ? result : result.rows
  }
}
