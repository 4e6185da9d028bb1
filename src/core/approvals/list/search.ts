// The list's `q`. Arguments are encrypted, so they are searched here and not in the database, and only masked.
import { and, inArray, or, type SQL, sql } from 'drizzle-orm'
import { LRUCache } from 'lru-cache'
import { z } from 'zod'
import { approvals } from '../../../platform/db/schema/approvals.js'
import type { Store } from '../../../platform/db/store.js'
import { parseStored } from '../../../platform/db/stored.js'
import { callView } from '../../present/call-view.js'
import { maskedCall } from '../../present/views.js'
import { columns, isOpen } from '../approval.js'
import { argumentsContext, viewContext, withArguments } from '../arguments.js'
import { scan } from './scan.js'

const labelled = z.object({ label: z.string() })

const asInJson = (text: string): string => JSON.stringify(text).slice(1, -1)
const whileOpen = (sealed: SQL): SQL<string | null> => sql`case when ${isOpen} then ${sealed} end`

/** JavaScript lowers a sigma by its place in the word, and a search may end in the middle of one. */
const fold = (text: string): string => text.toLowerCase().replaceAll('ς', 'σ')

/** Where `q` first stands in normalized arguments, or -1. It may be a value's text, or copied from indented JSON. */
export function indexInArguments(text: string, q: string): number {
  const [folded, sought] = [fold(text), fold(q)]
  const spellings = new Set([sought, asInJson(sought), sought.replaceAll('": ', '":')])
  return [...spellings].map((each) => folded.indexOf(each)).find((index) => index >= 0) ?? -1
}

/**
 * Spares reading most settled approvals. How the database lowers other letters depends on its locale, so it
 * looks only for the longest run of ASCII.
 */
function mayMatch(q: string): SQL | undefined {
  const [run = ''] = q.split(/[^ -~]/).sort((a, b) => b.length - a.length)
  const text = sql`lower((${approvals.id} || ${approvals.bound} || ${approvals.ruling}) collate "C")`
  return or(isOpen, sql`strpos(${text}, ${asInJson(run.toLowerCase())}) > 0`)
}

const searched = {
  id: approvals.id,
  seq: approvals.seq,
  bound: approvals.bound,
  ruling: sql<string>`${approvals.ruling}`,
  sealedText: whileOpen(sql`${approvals.sealedArguments}`),
  sealedView: whileOpen(sql`${approvals.sealedView}`),
}

const bytes = sql`octet_length(${approvals.bound}) + octet_length(${approvals.ruling})
  + case when ${isOpen} then ${columns.argumentsBytes} + coalesce(octet_length(${approvals.sealedView}), 0) else 0 end`

/** What a mask can hide a part of. */
interface Shown {
  text: string | null
  claimedTarget: string | null
}

/** Decrypting is half of a search's cost, and an open page repeats its search every two seconds. */
const opened = new LRUCache<string, Shown>({
  max: 20_000,
  maxSize: 16_000_000,
  sizeCalculation: ({ text, claimedTarget }) => 1 + (text?.length ?? 0) + (claimedTarget?.length ?? 0),
  ttl: 60_000,
})

/** Arguments that have a mask are never even decrypted. */
function openView({ cipher }: Store, id: string, sealedText: string, sealedView: string): Shown {
  const known = opened.get(id)
  if (known) return known
  const { maskedText, claimedTarget } = parseStored(callView, cipher.open(sealedView, viewContext(id)))
  const shown = { text: maskedText ?? cipher.open(sealedText, argumentsContext(id)), claimedTarget }
  opened.set(id, shown)
  return shown
}

/** The `seq` of each approval within `where` that `q` matches. */
export function search(store: Store, where: SQL, q: string): Promise<number[]> {
  const sought = fold(q)
  const has = (field: string | null): boolean => field !== null && fold(field).includes(sought)
  const shows = ({ text, claimedTarget }: Shown): boolean =>
    has(claimedTarget) || indexInArguments(text ?? '', q) >= 0

  // Most approvals share their ruling with many others.
  const labels = new LRUCache<string, string>({
    max: 100,
    memoMethod: (ruling) => parseStored(labelled, ruling).label,
  })

  /** The slower way, for an open approval that stored no view, and a settled one whose target may match. */
  async function searchInFull(ids: string[]): Promise<number[]> {
    const found: number[] = []
    const rows = await store.db.select(columns).from(approvals).where(inArray(approvals.id, ids))
    for await (const stored of withArguments(store, rows)) {
      const { seq, settledAt } = stored.approval
      const { text, claimedTarget } = await maskedCall(stored)
      if (shows({ text: settledAt ? null : text, claimedTarget })) found.push(seq)
    }
    return found
  }

  return scan(store.db, and(where, mayMatch(q)), bytes, async (chunk) => {
    const [found, unsure]: [number[], string[]] = [[], []]
    const rows = await store.db.select(searched).from(approvals).where(chunk)
    for (const { id, seq, bound, ruling, sealedText, sealedView } of rows) {
      const { target, ...unmasked } = bound
      if ([id, ...Object.values(unmasked), labels.memo(ruling)].some(has)) found.push(seq)
      else if (sealedText && sealedView) {
        if (shows(openView(store, id, sealedText, sealedView))) found.push(seq)
      } else if (sealedText || has(target)) unsure.push(id)
    }
    return unsure.length ? [...found, ...(await searchInFull(unsure))] : found
  })
}
