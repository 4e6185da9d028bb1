// The agent lock makes limits and deduplication exact across replicas. The workspace lock, which is
// shared by all who hold an agent's, orders them against policy changes.
import { sql } from 'drizzle-orm'
import { input, statement } from '../../../platform/db/statement.js'
import type { Db } from '../../../platform/db/store.js'

// Agents are locked in the order of their hashes, so that two replicas cannot wait for each other.
const lockSome = statement<{ workspace: string; agents: string[] }>(
  'lock_agents',
  sql`select pg_advisory_xact_lock_shared(hashtextextended(workspace, 0)), (
      select count(pg_advisory_xact_lock(hash)) from (
        select distinct hashtextextended(workspace || agent, 0) as hash from unnest(agents) as agent order by 1
      ) as ordered)
    from json_to_record(${input}) as wanted(workspace text, agents text[])`,
)

const lockAll = statement<string>(
  'lock_workspace',
  sql`select pg_advisory_xact_lock(hashtextextended(${input} #>> '{}', 0))`,
)

/** Until the transaction ends, nobody else decides these agents' calls or changes their policy. */
export async function lockAgents(tx: Db, workspaceId: string, agents: string[]): Promise<void> {
  await lockSome(tx, { workspace: workspaceId, agents })
}

/** Until the transaction ends, nobody holds an agent lock in the workspace. */
export async function lockWorkspace(tx: Db, workspaceId: string): Promise<void> {
  await lockAll(tx, workspaceId)
}
