import { bigint, customType, timestamp } from 'drizzle-orm/pg-core'

/** JSON kept as text, because people's words may hold a NUL, which `text` and `jsonb` both refuse raw. */
export const jsonText = <T>(name: string) =>
  customType<{ data: T; driverData: string }>({
    dataType: () => 'text',
    toDriver: (value) => JSON.stringify(value),
    fromDriver: (stored) => JSON.parse(stored),
  })(name)

export const time = (name: string) => timestamp(name, { withTimezone: true, precision: 3 })
export const createdAt = () => time('created_at').notNull().defaultNow()
export const sequence = () => bigint('seq', { mode: 'number' }).generatedAlwaysAsIdentity()
