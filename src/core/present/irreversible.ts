import type { Store } from '../../platform/db/store.js'
import { Refusal } from '../../protocol/errors.js'
import type { Change } from '../../protocol/schemas/call.js'
import type { Approval } from '../approvals/approval.js'
import { readArguments } from '../approvals/arguments.js'
import { rerule } from '../review/changes.js'
import { readPolicy } from '../workspaces/policies.js'

export const BECOMES_IRREVERSIBLE =
  'with these changes the policy marks the call as irreversible, so confirm them below'

export const isIrreversible = ({ ruling }: Approval): boolean => ruling.reversibility === 'irreversible'

/** Whether these changes would move a call under an irreversible rule, which its reviewer has not been warned of. */
export async function becomesIrreversible(
  store: Store,
  approval: Approval,
  changes: Change[],
): Promise<boolean> {
  const { text } = await readArguments(store, approval)
  if (isIrreversible(approval) || !text) return false
  const { version: policyVersion, json, hash } = await readPolicy(store.db, approval.workspaceId)
  try {
    const { ruling } = await rerule({ approval, text, changes, policy: { json, hash }, policyVersion })
    return ruling.rule.reversibility === 'irreversible'
  } catch (error) {
    // Recording the decision refuses these changes too, but only after it has checked who is asking.
    if (error instanceof Refusal) return false
    throw error
  }
}
