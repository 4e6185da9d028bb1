import { type Command, Option } from 'commander'
import type { ReviewerView } from '../protocol/approval.js'
import { listedState } from '../protocol/approval-list.js'
import { indent, parseJson } from '../protocol/json.js'
import { shorten } from '../protocol/text.js'
import { connect, paged } from './api.js'
import { jsonOption, type Printing, print, table } from './output.js'

const pathOf = (id: string): string => `/api/workspace/firewall/approvals/${encodeURIComponent(id)}`

export function register(program: Command): void {
  const approvals = program.command('approvals').description('list, read and decide held calls')
  approvals
    .command('list')
    .description('list approvals, oldest first')
    .addOption(new Option('--state <state>').choices(listedState.options).default('pending'))
    .option('--unreported', 'list those that were claimed and never reported an outcome')
    .addOption(jsonOption())
    .action(list)
  approvals
    .command('show <id>')
    .description('show the whole call')
    .addOption(jsonOption())
    .action(async (id: string, options: Printing) => {
      const approval = await connect().json<ReviewerView>('GET', pathOf(id))
      print(options, approval, () => describe(approval))
    })
  for (const [verb, decision] of [
    ['approve', 'approved'],
    ['reject', 'rejected'],
  ] as const) {
    approvals
      .command(`${verb} <id>`)
      .description(`${verb} a pending call; exit 1 if that changed nothing`)
      .option('--reason <text>', 'words for the agent and the log')
      .addOption(jsonOption())
      .action((id: string, options) => decide(id, decision, options))
  }
}

async function list(options: Printing & { state: string; unreported?: boolean }): Promise<void> {
  const approvals: ReviewerView[] = []
  const query = { state: options.state, unreported: options.unreported ? 'true' : undefined }
  for await (const approval of paged<ReviewerView>(connect(), 'approvals', query)) approvals.push(approval)
  const rows = approvals.map((a) => [
    a.id,
    a.state,
    a.agent,
    a.tool_name,
    a.created_at,
    shorten(a.held_because, 80),
  ])
  print(options, { approvals }, () =>
    rows.length
      ? table([['ID', 'STATE', 'AGENT', 'TOOL', 'CREATED', 'HELD BECAUSE'], ...rows])
      : 'No approvals.',
  )
}

function describe({ arguments: args, delivery, votes, outcome, ...fields }: ReviewerView): string {
  const rows = Object.entries({
    ...fields,
    amendment: fields.amendment?.approval_id,
    standing:
      fields.standing &&
      `${fields.standing.uses} of ${fields.standing.calls} calls, until ${fields.standing.expires_at}`,
    votes: votes.map(({ actor }) => actor),
    outcome: outcome && `${outcome.status} ${outcome.summary ?? ''}`,
    delivery: `${delivery.state} ${delivery.error ?? ''}`,
  }).map(([name, value]) => [name, Array.isArray(value) ? value.join(', ') : value])
  return `${table(rows.filter(([, value]) => value))}\n\n${args === null ? 'The arguments were erased.' : indent(parseJson(args))}`
}

async function decide(id: string, decision: string, options: Printing & { reason?: string }): Promise<void> {
  const body = { decision, reason: options.reason }
  const answer = await connect().json<ReviewerView & { applied: boolean }>('PATCH', pathOf(id), body)
  print(options, answer, () => {
    if (answer.state !== 'pending')
      return answer.applied
        ? `${id} is ${answer.state}.`
        : `Nothing changed: ${id} is already ${answer.state}.`
    return `${answer.applied ? 'Counted' : 'Already counted'}: ${id} has ${answer.votes.length} of ${answer.min_approvals} approvals.`
  })
  if (!answer.applied) process.exitCode = 1
}
