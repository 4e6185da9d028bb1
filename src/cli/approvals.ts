import type { Command } from 'commander'
import type { ReviewerView } from '../protocol/approval.js'
import type { DecisionResult } from '../protocol/approval-list.js'
import { indent, parseJson } from '../protocol/json.js'
import { connect } from './api.js'
import { registerList } from './approvals-list.js'
import { jsonOption, type Printing, print, table } from './output.js'

const pathOf = (id: string): string => `/api/workspace/firewall/approvals/${encodeURIComponent(id)}`

export function register(program: Command): void {
  const approvals = program.command('approvals').description('list, read and decide held calls')
  registerList(approvals)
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
      .command(`${verb} <id> [more...]`)
      .description(`${verb} up to 100 pending calls; exit 1 if that left any unchanged`)
      .option('--reason <text>', 'words for the agent and the log')
      .addOption(jsonOption())
      .action((id: string, more: string[], options) =>
        more.length ? decideMany([id, ...more], decision, options) : decide(id, decision, options),
      )
  }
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

async function decideMany(
  ids: string[],
  decision: string,
  options: Printing & { reason?: string },
): Promise<void> {
  const body = { ids: [...new Set(ids)], decision, reason: options.reason }
  const answer = await connect().json<{ results: DecisionResult[] }>('POST', pathOf('decisions'), body)
  const inWords = ({ applied, error }: DecisionResult): string =>
    applied ? 'Recorded' : `Nothing changed: ${error?.message ?? 'it is no longer pending, or has your vote'}`
  print(options, answer, () => table(answer.results.map((result) => [result.id, inWords(result)])))
  if (answer.results.some(({ applied }) => !applied)) process.exitCode = 1
}
