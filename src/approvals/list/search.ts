// The list's `q`. Arguments are encrypted, so they are searched here and not in the database, and only masked.
import { and, or, type SQL, sql } from 'drizzle-orm'
import { z } from 'zod'
import { approvals } from '../../db/schema/approvals.js'
import type { Store } from '../../db/store.js'
import { parseStored } from '../../db/stored.js'
import { byId, columns, isOpen } from '../approval.js'
import { argumentsContext, viewContext } from '../arguments.js'
import { callView } from '../call-view.js'
import { showCall } from '../views.js'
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

async function maskedArguments(
  store: Store,
  { id, sealedText, sealedView }: { id: string; sealedText: string | null; sealedView: string | null },
): Promise<string> {
  if (!sealedText) return ''
  if (sealedView) {
    const { maskedText } = parseStored(callView, store.cipher.open(sealedView, viewContext(id)))
    return maskedText ?? store.cipher.open(sealedText, argumentsContext(id))
  }
  // No view was stored with this hold, so its masks have yet to be applied.
  const [approval] = await store.db.select(columns).from(approvals).where(byId(id))
  return (approval && (await showCall(store, approval, 0)).arguments?.text) ?? ''
}

/** The `seq` of each approval within `where` that `q` matches. */
export function search(store: Store, where: SQL, q: string): Promise<number[]> {
  const sought = fold(q)
  return scan(store.db, and(where, mayMatch(q)), bytes, async (chunk) => {
    const found: number[] = []
    for (const row of await store.db.select(searched).from(approvals).where(chunk)) {
      const fields = [row.id, ...Object.values(row.bound), parseStored(labelled, row.ruling).label]
      const isMatch =
        fields.some((field) => field && fold(field).includes(sought)) ||
        indexInArguments(await maskedArguments(store, row), q) >= 0
      if (isMatch) found.push(row.seq)
    }
    return found
  })
}
