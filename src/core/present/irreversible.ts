import type { Approval } from '../approvals/approval.js'

export const BECOMES_IRREVERSIBLE =
  'with these changes the policy marks the call as irreversible, so confirm them below'

export const isIrreversible = ({ ruling }: Approval): boolean => ruling.reversibility === 'irreversible'
