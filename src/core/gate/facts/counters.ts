// What agents have used of `max_pending` and of each rule's `limit`. The counts are exact, because only
// the holder of an agent's lock reads or adds to them.
import { eq, isNull, lte, sql } from 'drizzle-orm'
import { limitUses } from '../../../platform/db/schema/approvals.js'
import { keys } from '../../../platform/db/schema/workspaces.js'
import { input, statement } from '../../../platform/db/statement.js'
import { clock, type Db } from '../../../platform/db/store.js'
import type { Policy, RuleDetails } from '../../../policy/compile.js'
import { sum } from '../../../policy/limits/decimal.js'
import { type Charge, distinctCharges } from '../../../policy/limits/limit.js'
import { chargesOf } from '../../../policy/ruling.js'
import { sha256 } from '../../../protocol/ids.js'
import type { Call, RuledCall } from '../call.js'
import type { Effect, EffectOf } from '../effects.js'
import type { Facts } from './facts.js'

export interface Counters {
  of: (ruled: RuledCall) => Pick<Facts, 'openHolds' | 'spent'>
  /** Counts an effect that is not written yet, for the later calls of its batch. */
  count: (effect: Effect) => void
}

type Spender = Pick<Call, 'workspaceId' | 'agent'>

/** A use counts for the rule that has its matchers; if an edit has changed those, for the one that has its label. */
interface Account {
  counter: string
  label: string
  /** The counters of the other rules with this label. */
  others: string[]
}

function accountOf(
  { workspaceId, agent }: Spender,
  { identity, countedAs }: RuleDetails,
  scope: string[],
): Account {
  // These hashes are stored. Changing what they cover would reset every count.
  const hash = (rule: unknown): string => sha256(JSON.stringify([workspaceId, agent, rule, ...scope]))
  const counter = hash(identity)
  if (!countedAs) return { counter, label: counter, others: [] }
  const { label, namesakes } = countedAs
  const others = namesakes.filter((other) => other !== identity).map(hash)
  return { counter, label: hash([label, namesakes.indexOf(identity)]), others }
}

type Window = Account & { name: string; seconds: number }

function windowOf(call: Call, rule: RuleDetails, { scope, limit }: Charge): Window {
  const account = accountOf(call, rule, scope)
  return { ...account, name: `${account.counter} ${limit.perSeconds}`, seconds: limit.perSeconds }
}

const countOpen = statement<{ workspace: string; name: string }[], { name: string; count: number }>(
  'count_open',
  sql`select name, (
      select count(*)::int from approvals
      where workspace_id = key.workspace and agent = key.name and claimed_at is null
        and state in ('pending', 'approved') and (deadline is null or deadline > ${clock})) as count
    from json_to_recordset(${input}) as key(workspace text, name text)`,
)

const sumUses = statement<Window[], { name: string; spent: string }>(
  'sum_uses',
  sql`select name, (
      select coalesce(sum(coalesce(amount, calls)), 0)::text from limit_uses as used
      where (used.counter = account.counter or (used.label = account.label and used.counter <> all(account.others)))
        and at > statement_timestamp() - make_interval(secs => seconds)) as spent
    from json_to_recordset(${input}) as account(name text, counter text, label text, others text[], seconds int)`,
)

const insertUses = statement<(Window & Pick<Charge, 'amount'>)[]>(
  'insert_uses',
  sql`insert into limit_uses (counter, label, calls, amount, at, expires_at)
    select counter, label, count(*), sum(amount), ${clock}, ${clock} + make_interval(secs => seconds)
    from json_to_recordset(${input}) as used(counter text, label text, amount numeric, seconds int)
    group by counter, label, seconds`,
)

const labelUses = statement<Account[]>(
  'label_uses',
  sql`update limit_uses set label = account.label
    from json_to_recordset(${input}) as account(counter text, label text)
    where limit_uses.counter = account.counter and limit_uses.label is null`,
)

const distinct = <Row extends { name: string }>(rows: Row[]): Row[] => [
  ...new Map(rows.map((row) => [row.name, row])).values(),
]

/** Reads the counters of a batch of one workspace's calls. */
export async function readCounters(tx: Db, batch: RuledCall[]): Promise<Counters> {
  const agents = batch.map(({ call }) => ({ workspace: call.workspaceId, name: call.agent }))
  const windowsOf = ({ call, ruling }: RuledCall): Window[] =>
    chargesOf(ruling).map((charge) => windowOf(call, ruling.rule, charge))
  const windows = distinct(batch.flatMap(windowsOf))
  const [openRows, spentRows] = await Promise.all([
    countOpen(tx, distinct(agents)),
    windows.length ? sumUses(tx, windows) : [],
  ])
  const open = new Map(openRows.map(({ name, count }) => [name, count]))
  const stored = new Map(spentRows.map(({ name, spent }) => [name, spent]))
  const unwritten = new Map<string, string>()
  const addOpen = (agent: string, change: number): void =>
    void open.set(agent, (open.get(agent) ?? 0) + change)

  return {
    of: (ruled) => ({
      openHolds: open.get(ruled.call.agent) ?? 0,
      spent: windowsOf(ruled).map(({ name, counter }) =>
        sum([stored.get(name) ?? '0', unwritten.get(counter) ?? '0']),
      ),
    }),
    count(effect) {
      if (effect.type === 'hold') addOpen(effect.approval.agent, 1)
      if (effect.type === 'claim' || effect.type === 'cancel') addOpen(effect.approval.agent, -1)
      if (effect.type !== 'spend') return
      for (const { counter, amount } of usesOf(effect))
        unwritten.set(counter, sum([unwritten.get(counter) ?? '0', amount ?? '0']))
    },
  }
}

function usesOf({ call, rule, charges }: EffectOf<'spend'>): (Window & Pick<Charge, 'amount'>)[] {
  return distinctCharges(charges).map((charge) => ({
    ...windowOf(call, rule, charge),
    amount: charge.amount,
  }))
}

export async function spend(tx: Db, effects: EffectOf<'spend'>[]): Promise<void> {
  if (effects.length) await insertUses(tx, effects.flatMap(usesOf))
}

/** Release 0.1 counted by matchers alone. Call this before `outgoing` is replaced, so that an edit keeps those counts. */
export async function labelOldUses(
  db: Db,
  workspaceId: string,
  outgoing: () => Promise<Policy>,
): Promise<void> {
  const [old] = await db.select({ at: limitUses.at }).from(limitUses).where(isNull(limitUses.label)).limit(1)
  if (!old) return
  const rules = (await outgoing()).rules.filter(({ countedAs }) => countedAs)
  const agents = await db
    .selectDistinct({ agent: keys.name })
    .from(keys)
    .where(eq(keys.workspaceId, workspaceId))
  for (const { agent } of agents)
    await labelUses(
      db,
      rules.map((rule) => accountOf({ workspaceId, agent }, rule, [])),
    )
}

export async function forgetOldUses(db: Db): Promise<void> {
  await db.delete(limitUses).where(lte(limitUses.expiresAt, sql`now()`))
}
