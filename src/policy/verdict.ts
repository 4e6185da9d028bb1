import type { Verdict } from '../protocol/schemas/call.js'

const CONSEQUENCE: Record<Verdict, 'runs' | 'waits' | 'refused'> = {
  allow: 'runs',
  audit: 'runs',
  notify: 'runs',
  pending_approval: 'waits',
  deny: 'refused',
  sanitize: 'refused',
}

export const letsRun = (verdict: Verdict): boolean => CONSEQUENCE[verdict] === 'runs'

/** Whether the call may not run as it is, whatever a reviewer says. */
export const refuses = (verdict: Verdict): boolean => CONSEQUENCE[verdict] === 'refused'
