import type { Db } from '../../platform/db/store.js'
import { restorePolicy } from '../../policy/restore.js'
import { readPolicy } from '../workspaces/policies.js'

export const SHADOW_MODE = {
  warning: 'Shadow mode is on: calls that the policy would hold or deny run without asking anyone.',
  fix: 'To enforce the policy, remove shadow_mode from it.',
}

export async function isInShadowMode(db: Db, workspaceId: string): Promise<boolean> {
  return (await restorePolicy(await readPolicy(db, workspaceId))).shadowMode
}
