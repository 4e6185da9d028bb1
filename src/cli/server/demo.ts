// The demo tells the whole story on a throw-away data directory: a hold, its card, a click, one run and a replay.
import { appendFileSync, mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Command } from 'commander'
import { APPROVAL_HEADER } from '../../protocol/http.js'
import { type ApprovalView, approvalView } from '../../protocol/schemas/approval.js'
import { heldAnswer } from '../../protocol/schemas/call.js'
import { visibleLines } from '../../protocol/text.js'
import { parseSettings } from '../../server/settings.js'
import { connect } from '../api.js'
import { REFUND, REFUND_POLICY, startShop } from './demo-shop.js'

export function register(program: Command): void {
  program
    .command('demo')
    .description('see a call held, approved and run once, with nothing to set up')
    .option('--auto', 'click Approve without waiting for you; exit 0 only if every step happened')
    .action(demo)
}

async function demo({ auto = false }: { auto?: boolean }): Promise<void> {
  const directory = mkdtempSync(join(tmpdir(), 'holdpoint-demo-'))
  process.on('exit', () => rmSync(directory, { recursive: true, force: true }))
  let isOver = false
  process
    .on('SIGINT', () => process.exit(isOver ? 0 : 130))
    .on('SIGTERM', () => process.exit(isOver ? 0 : 143))
  console.log('Starting Holdpoint on a throw-away database. This takes about ten seconds.')
  const { startServer } = await import('../../server/server.js')
  const server = await startServer(
    parseSettings({
      PORT: '0',
      HOLDPOINT_DATA_DIR: directory,
      HOLDPOINT_PRIVATE_NETWORKS: '127.0.0.1',
      LOG_LEVEL: 'error',
    }),
  )
  await tellStory(server.url, server.sandboxUrl ?? '', directory, auto).catch(async (error) => {
    await server.stop()
    throw error
  })
  if (auto) return server.stop()
  isOver = true
  console.log(
    '\nThe sandbox stays open until you press Ctrl+C, which also deletes everything that the demo made.',
  )
}

async function tellStory(url: string, sandboxUrl: string, directory: string, auto: boolean): Promise<void> {
  const admin = connect({ HOLDPOINT_URL: url, HOLDPOINT_DATA_DIR: directory })
  await admin.json('PUT', '/api/workspace/upstreams/shop', { kind: 'http', url: await startShop() })
  await admin.text('PUT', '/api/workspace/firewall/policy', REFUND_POLICY, 'application/yaml')
  const { token } = await admin.json<{ token: string }>('POST', '/api/workspace/keys', {
    name: 'support-agent',
    role: 'gateway',
  })
  const agent = connect({ HOLDPOINT_URL: url, HOLDPOINT_KEY: token })
  const ledger = join(directory, 'refunds.jsonl')

  /** The sample agent: it writes the row on a 200, and on nothing else. Resolves with the id of a hold. */
  async function attempt(approvalId?: string): Promise<string | undefined> {
    const headers = { authorization: `Bearer ${token}`, ...(approvalId && { [APPROVAL_HEADER]: approvalId }) }
    const response = await fetch(`${url}/api/v1/firewall/evaluate`, {
      method: 'POST',
      headers,
      body: JSON.stringify(REFUND),
    })
    if (response.status !== 200) return heldAnswer.parse(await response.json()).approval_id
    appendFileSync(ledger, `${JSON.stringify(REFUND.arguments)}\n`)
    return undefined
  }
  const ledgerText = (): string => readFileSync(ledger, { encoding: 'utf8', flag: 'a+' })
  const rowsWritten = (): number => ledgerText().split('\n').length - 1

  const id = await attempt()
  check(
    id !== undefined && rowsWritten() === 0,
    `1. The agent proposed a refund. It is held as ${id}, and its card shows what the shop says of the order.`,
  )
  if (auto) await clickApprove(sandboxUrl, id)
  else console.log(`\n   Approve or reject it in the sandbox: ${sandboxUrl}\n`)

  let approval: ApprovalView
  do approval = approvalView.parse(await agent.json('GET', `/api/v1/firewall/approvals/${id}?wait=30`))
  while (approval.state === 'pending' && !auto)
  if (approval.state !== 'approved' && !auto) {
    const told =
      approval.state === 'rejected' && approval.reason ? ` The agent was told why: ${approval.reason}` : ''
    return check(rowsWritten() === 0, `2. It was ${approval.state}, so nothing was written.${told}`)
  }
  check(approval.state === 'approved', `2. ${approval.decided_by} approved it, through the signed callback.`)

  const stillHeld = await attempt(id)
  check(
    !stillHeld && rowsWritten() === 1,
    `3. The agent resubmitted it, the order's status had not changed, and it was let through. It wrote one row: ${ledgerText().trim()}`,
  )
  await agent.json('POST', '/api/v1/firewall/outcomes', { id, status: 'succeeded', summary: 'Wrote 1 row' })

  const again = await attempt(id)
  check(
    Boolean(again) && again !== id && rowsWritten() === 1,
    `4. A replay was held again, as ${again}. There is still one row, and the agent withdraws the replay.`,
  )
  await agent.json('POST', `/api/v1/firewall/approvals/${again}/cancel`)
}

function check(happened: boolean, step: string): asserts happened {
  if (!happened) throw new Error(`this step of the demo did not happen: ${step}`)
  console.log(visibleLines(step))
}

/** Finds the card on the sandbox's page, and submits its form as a browser would. */
async function clickApprove(sandboxUrl: string, id: string): Promise<void> {
  for (let tries = 0; tries < 100; tries++, await sleep(100)) {
    const page = await (await fetch(sandboxUrl)).text()
    const surface = /name="surface" value="([\d.]+)"/.exec(page)?.[1]
    if (!surface || !page.includes(`approve ${id}`)) continue
    await fetch(`${sandboxUrl}/click`, {
      method: 'POST',
      body: new URLSearchParams({ surface, press: `approve ${id}` }),
    })
    return
  }
  throw new Error('the card never reached the sandbox')
}
