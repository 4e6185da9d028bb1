// The audit log, streamed a page at a time, so that an export of any size takes the same memory.
import { pipeline } from 'node:stream/promises'
import { setTimeout as sleep } from 'node:timers/promises'
import { type Command, Option } from 'commander'
import { stringify } from 'csv-stringify/sync'
import { verdict } from '../protocol/call.js'
import { type EventPage, type EventView, eventType } from '../protocol/event.js'
import { shorten, visible } from '../protocol/text.js'
import { type Api, connect, listPath, type Query, timeOf, Unreachable } from './api.js'
import { remark } from './output.js'

const FOLLOW_MS = 1000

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
  extends Partial<
    Record<'call' | 'type' | 'verdict' | 'agent' | 'tool' | 'since' | 'until' | 'after' | 'last', string>
  > {
  format: keyof typeof FORMATS
  follow?: boolean
  json?: boolean
}

const FORMATS = {
  text: (event: EventView): string => {
    const { at, type, call, actor, tool, verdict, reason } = event
    const status = event.type === 'outcome' && event.status
    const fields = [at, type.padEnd(9), call, actor, tool, verdict, status, reason && shorten(reason, 200)]
    return `${visible(fields.filter(Boolean).join('  '))}\n`
  },
  jsonl: (event: EventView): string => `${visible(JSON.stringify(event))}\n`,
  csv: (event: EventView): string => {
    const fields = new Map(Object.entries(event))
    const rest = [...fields].filter(([name]) => !COLUMNS.includes(name))
    return csvRow([
      ...COLUMNS.map((name) => fields.get(name) ?? ''),
      JSON.stringify(Object.fromEntries(rest)),
    ])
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
    .option('--until <time>', 'only events before this, in the same forms')
    .option('--after <position>', 'only events past this position in the log')
    .option('--last <count>', 'only the newest, up to 500')
    .option(
      '-f, --follow',
      'keep printing new events (after the last 10, unless --after, --since or --last says otherwise)',
    )
    .addOption(new Option('--format <format>').choices(Object.keys(FORMATS)).default('text'))
    .addOption(new Option('--json', 'the same as --format jsonl').implies({ format: 'jsonl' }))
    .action(printEvents)
}

async function printEvents(options: Options): Promise<void> {
  const { format, follow = false, json: _, last, since, until, ...filters } = options
  const api = connect()
  const query = { ...filters, since: timeOf(since), until: timeOf(until) }
  const count = last ?? (follow && !since && !query.after ? '10' : undefined)
  const after = Math.max(count ? await positionBefore(api, query, count) : 0, Number(query.after ?? 0))
  // The first page comes before any output, so that a mistake is reported rather than retried.
  const first = await readPage(api, { ...query, after: String(after) })
  async function* lines(): AsyncGenerator<string> {
    // The byte-order mark tells a spreadsheet that this is UTF-8.
    if (format === 'csv') yield `\ufeff${csvRow([...COLUMNS, 'detail'])}`
    for (let page = first; ; ) {
      yield* page.events.map(FORMATS[format])
      if (page.next_cursor === null) {
        if (!follow) return
        await sleep(FOLLOW_MS)
      }
      const next = { ...query, after: String(page.next_after) }
      page = await (follow ? readPagePatiently(api, next) : readPage(api, next))
    }
  }
  await pipeline(lines, process.stdout, { end: false })
}

const readPage = (api: Api, query: Query): Promise<EventPage> => api.json('GET', listPath('events', query))

/** The position after which the newest `count` events stand. */
async function positionBefore(api: Api, query: Query, count: string): Promise<number> {
  const { events, next_after } = await readPage(api, { ...query, after: undefined, limit: count })
  const oldest = events.at(-1)
  return oldest ? oldest.position - 1 : next_after
}

async function readPagePatiently(api: Api, query: Query): Promise<EventPage> {
  for (let tries = 0; ; tries++, await sleep(FOLLOW_MS)) {
    try {
      return await readPage(api, query)
    } catch (error) {
      if (!(error instanceof Unreachable)) throw error
      if (tries === 0) remark(`The server does not answer. Waiting to go on after position ${query.after}.`)
    }
  }
}
