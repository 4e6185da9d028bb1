// These queries measure how much a policy asks of its reviewers. Each walks an index back from the newest
// row and stops at a fixed count, so its cost does not grow with the workspace's history.
import { type SQL, sql } from 'drizzle-orm'
import { input, statement } from '../../../platform/db/statement.js'
import type { Db } from '../../../platform/db/store.js'
import { type ApprovalState, approvalState } from '../../../protocol/schemas/approval.js'
import { AMENDED } from '../../review/amendment.js'

export const MAX_HOLDS = 5000
export const MAX_EVENTS = 20_000

export interface Hold {
  /** The rule's label. By default that is its position, which can name another rule in the next version. */
  rule: string
  /** This hash stays with a rule when the rule is moved or renamed. */
  terms: string
  policyVersion: number
  reasonCode: string
  tool: string
  /** What its review came to: an approval that later went unused still counts as approved. */
  result: ApprovalState | typeof AMENDED
  heldAtMs: number
  waitedSeconds: number | null
}

export interface ShadowCount {
  rule: string
  /** A rule that is labelled by its position is counted apart for each version of the policy. */
  policyVersion: number | null
  wouldHold: number
  wouldDeny: number
}

export interface Overview {
  /** Newest first. */
  holds: Hold[]
  /** The busiest rule first. */
  shadow: ShadowCount[]
  /** Whether the period has more than `MAX_HOLDS` holds, or more than `MAX_EVENTS` events. */
  hasOlderHolds: boolean
  hasOlderEvents: boolean
}

interface Period {
  workspaceId: string
  since: Date
}

const inWorkspace = sql`workspace_id = ${input} ->> 'workspaceId'`
const since = sql`(select (${input} ->> 'since')::timestamptz)`
const count = (value: number): SQL => sql.raw(String(value))

/** PostgreSQL's JSON operators refuse a text that has a NUL anywhere, so it is read as the symbol ␀. */
const asJson = (column: string): SQL => sql.raw(String.raw`replace(${column}, '\u0000', '\u2400')::json`)

const newestOfEachState = approvalState.options.map(
  (state) => sql`(select seq, state, ruling, terms, policy_version, bound, created_at, decided_at,
      amendment is not null as amended from approvals
    where ${inWorkspace} and state = '${sql.raw(state)}' and covered_by is null and amends is null
    order by seq desc limit ${count(MAX_HOLDS + 1)})`,
)

const readHolds = statement<Period, Hold>(
  'overview_holds',
  sql`select ${asJson('ruling')} ->> 'label' as rule, terms, policy_version as "policyVersion",
      ${asJson('ruling')} ->> 'reasonCode' as "reasonCode", ${asJson('bound')} ->> 'tool_name' as tool,
      case when amended then '${sql.raw(AMENDED)}'
        when decided_at is null or state = 'rejected' then state else 'approved' end as result,
      extract(epoch from created_at)::float8 * 1000 as "heldAtMs",
      extract(epoch from decided_at - created_at)::float8 as "waitedSeconds"
    from (
      select * from (${sql.join(newestOfEachState, sql` union all `)}) as of_each_state
      order by seq desc limit ${count(MAX_HOLDS + 1)}) as newest
    where created_at >= ${since} order by seq desc`,
)

const readShadow = statement<Period, ShadowCount>(
  'overview_shadow',
  sql`select ${asJson('detail')} ->> 'rule' as rule,
      case when ${asJson('detail')} ->> 'rule' ~ '^rule [0-9]+$'
        then (${asJson('detail')} ->> 'policy_version')::int end as "policyVersion",
      count(*) filter (where detail like '%"shadowed":"pending_approval"%')::int as "wouldHold",
      count(*) filter (where detail like '%"shadowed":"deny"%')::int as "wouldDeny"
    from (
      select at, verdict, detail from events where ${inWorkspace}
      order by seq desc limit ${count(MAX_EVENTS)}) as newest
    where at >= ${since} and verdict = 'audit' and detail like '%"shadowed":"%'
    group by 1, 2 order by count(*) desc, 1, 2`,
)

const readFirstLeftOut = statement<Period, { isInPeriod: boolean }>(
  'overview_left_out',
  sql`select at >= ${since} as "isInPeriod" from events where ${inWorkspace}
    order by seq desc offset ${count(MAX_EVENTS)} limit 1`,
)

export async function readOverview(db: Db, period: Period): Promise<Overview> {
  const [holds, shadow, [leftOut]] = await Promise.all([
    readHolds(db, period),
    readShadow(db, period),
    readFirstLeftOut(db, period),
  ])
  return {
    holds: holds.slice(0, MAX_HOLDS),
    shadow,
    hasOlderHolds: holds.length > MAX_HOLDS,
    hasOlderEvents: leftOut?.isInPeriod ?? false,
  }
}
