// Every encrypted column, for key rotation. A test fails if the schema has a `sealed_` column that is not here.
import { argumentsContext, viewContext } from '../approvals/arguments.js'
import { signingKeyContext } from '../audit/signer.js'
import { webhookContext } from '../audit/webhooks/delivery.js'
import { type SealedColumn, sealedColumn } from '../db/encryption/rotation.js'
import { approvals } from '../db/schema/approvals.js'
import { signingKeys, webhooks } from '../db/schema/audit.js'
import { events } from '../db/schema/events.js'
import { keptReplies } from '../db/schema/relay.js'
import { gatewayMemory, upstreams } from '../db/schema/upstreams.js'
import { slackInstallations, workspaces } from '../db/schema/workspaces.js'
import { copyContext } from '../events/append.js'
import { keptReplyContext } from '../relay/holding/kept.js'
import { tokenContext } from '../workspaces/installations.js'
import { secretContext } from '../workspaces/settings.js'
import { credentialsContext } from '../workspaces/upstreams.js'

/** For a column whose values can be a megabyte each. */
const pageSize = 10

export const SEALED_COLUMNS: SealedColumn[] = [
  sealedColumn(workspaces, 'sealedSecret', { key: ['id'], contextOf: ({ id }) => secretContext(id) }),
  sealedColumn(slackInstallations, 'sealedToken', {
    key: ['teamId'],
    contextOf: ({ teamId }) => tokenContext(teamId),
  }),
  sealedColumn(signingKeys, 'sealedKey', { key: ['id'], contextOf: ({ id }) => signingKeyContext(id) }),
  sealedColumn(webhooks, 'sealedSecret', { key: ['id'], others: ['url'], contextOf: webhookContext }),
  sealedColumn(upstreams, 'sealedCredentials', {
    key: ['workspaceId', 'name'],
    others: ['settings'],
    contextOf: credentialsContext,
  }),
  sealedColumn(gatewayMemory, 'sealedValue', { key: ['key'], contextOf: ({ key }) => key, pageSize }),
  sealedColumn(keptReplies, 'sealedReply', {
    key: ['id'],
    contextOf: ({ id }) => keptReplyContext(id),
    pageSize,
  }),
  sealedColumn(approvals, 'sealedArguments', {
    key: ['id'],
    contextOf: ({ id }) => argumentsContext(id),
    pageSize,
  }),
  sealedColumn(approvals, 'sealedView', { key: ['id'], contextOf: ({ id }) => viewContext(id), pageSize }),
  sealedColumn(events, 'sealedCopy', {
    key: ['workspaceId', 'seq'],
    others: ['call'],
    contextOf: ({ call }) => copyContext(call),
  }),
]
