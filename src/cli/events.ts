// The audit log, streamed a page at a time, so that an export of any size takes the same memory.
import { pipeline } from 'node:stream/promises'
import { setTimeout as sleep } from 'node:timers/promises'
import { type Command, Option } from 'commander'
import { stringify } from 'csv-stringify/sync'
import { verdict } from '../protocol/call.js'
import { type EventView, eventType } from '../protocol/event.js'
import { shorten, visible } from '../protocol/text.js'
import { type Api, connect, paged, type Query, timeOf } from './api.js'

const FOLLOW_MS = 1000
/** Events can commit out of order, so following reads this far back again. */
const OVERLAP_MS = 15_000

const COLUMNS = [
  'id',
  'at',
  'type',
  'call',
  'actor',
  'agent',
  'tool',
  'verdict',
  'reason',
  'status',
  'arguments',
]

interface Options
  extends Partial<Record<'call' | 'type' | 'verdict' | 'agent' | 'tool' | 'since' | 'last', string>> {
  format: keyof typeof FORMATS
  follow?: boolean
  json?: boolean
}

const FORMATS = {
  text: ({ at, type, call, actor, tool, verdict, status, reason }: EventView): string => {
    const fields = [at, type.padEnd(9), call, actor, tool, verdict, status, reason && shorten(reason, 200)]
    return `${visible(fields.filter(Boolean).join('  '))}\n`
  },
  jsonl: (event: EventView): string => `${visible(JSON.stringify(event))}\n`,
  csv: (event: EventView): string => {
    const rest = Object.entries(event).filter(([name]) => !COLUMNS.includes(name))
    return csvRow([...COLUMNS.map((name) => event[name] ?? ''), JSON.stringify(Object.fromEntries(rest))])
  },
}

function csvRow(cells: unknown[]): string {
  return stringify([cells.map((cell) => visible(String(cell)))], { escape_formulas: true, quoted: true })
}

export function register(program: Command): void {
  program
    .command('events')
    .description('print, follow or export the audit log, oldest first')
    .option('--call <id>', "one call's whole trail")
    .addOption(new Option('--type <type>').choices(eventType.options))
    .addOption(new Option('--verdict <verdict>').choices(verdict.options))
    .option('--agent <name>', "one agent's calls")
    .option('--tool <name>', "one tool's calls")
    .option('--since <time>', 'a duration such as 7d, a date, or a time')
    .option('--last <count>', 'only the newest, up to 500')
    .option(
      '-f, --follow',
      'keep printing new events (after the last 10, unless --since or --last says otherwise)',
    )
    .addOption(new Option('--format <format>').choices(Object.keys(FORMATS)).default('text'))
    .addOption(new Option('--json', 'the same as --format jsonl').implies({ format: 'jsonl' }))
    .action(printEvents)
}

async function printEvents({ format, follow, json: _, last, since, ...filters }: Options): Promise<void> {
  const api = connect()
  const query = { ...filters, since: timeOf(since) }
  const count = last ?? (follow && !since ? '10' : undefined)
  const oldestFirst = { ...query, order: 'oldest', cursor: count && (await cursorBefore(api, query, count)) }
  async function* lines(): AsyncGenerator<string> {
    // The byte-order mark tells a spreadsheet that this is UTF-8.
    if (format === 'csv') yield `\ufeff${csvRow([...COLUMNS, 'detail'])}`
    const events = follow ? following(api, oldestFirst) : paged<EventView>(api, 'events', oldestFirst)
    for await (const event of events) yield FORMATS[format](event)
  }
  await pipeline(lines, process.stdout, { end: false })
}

/** The cursor after which the newest `count` events stand. */
async function cursorBefore(api: Api, query: Query, count: string): Promise<string | undefined> {
  let seen = 0
  for await (const { id } of paged<EventView>(api, 'events', { ...query, limit: count })) {
    if (seen++ === Number(count)) return id
  }
  return undefined
}

async function* following(api: Api, query: Query): AsyncGenerator<EventView> {
  const recent = new Map<string, number>()
  let { cursor } = query
  for (; ; await sleep(FOLLOW_MS)) {
    for await (const event of paged<EventView>(api, 'events', { ...query, cursor })) {
      if (recent.has(event.id)) continue
      const at = Date.parse(event.at)
      recent.set(event.id, at)
      for (const [id, earlier] of recent) {
        if (earlier > at - OVERLAP_MS) break
        recent.delete(id)
        cursor = String(Math.max(Number(cursor ?? 0), Number(id)))
      }
      yield event
    }
  }
}
