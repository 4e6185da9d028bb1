import { z } from 'zod'
import { verdict } from './call.js'
import { displayName, id, instant, pageQuery, timestamp, toolName } from './fields.js'

export const eventType = z.enum([
  'evaluated',
  'retried',
  'voted',
  'approved',
  'rejected',
  'refused',
  'escalated',
  'expired',
  'cancelled',
  'claimed',
  'outcome',
  'workspace_created',
  'policy_changed',
  'key_created',
  'key_revoked',
  'secret_changed',
  'settings_changed',
  'slack_installed',
  'slack_uninstalled',
])
export type EventType = z.infer<typeof eventType>

/** The fields that every event has. Each type adds its own. */
export const eventView = z.looseObject({
  id: z.string(),
  type: eventType,
  at: timestamp,
  call: id.nullable(),
  actor: z.string(),
  agent: z.string().nullable(),
  tool: z.string().nullable(),
  verdict: verdict.nullable(),
  reason: z.string().nullable(),
  /** An evaluation's masked, bounded copy of the normalized arguments, until retention erases it. */
  arguments: z.string().nullable(),
  /** The paths in `arguments` whose values were masked or cut. */
  hidden: z.array(z.string()),
})
export type EventView = z.infer<typeof eventView>

export const eventsQuery = z.object({
  call: id.optional(),
  type: eventType.optional(),
  verdict: verdict.optional(),
  agent: displayName.optional(),
  tool: toolName.optional(),
  since: instant.optional(),
  order: z.enum(['newest', 'oldest']).default('newest'),
  ...pageQuery,
})
export type EventsQuery = z.infer<typeof eventsQuery>
