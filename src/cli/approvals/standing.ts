import type { Command } from 'commander'
import { describeCovered, usesOf } from '../../core/review/coverage.js'
import type { StandingInForce } from '../../protocol/schemas/approval.js'
import { connect } from '../api.js'
import { jsonOption, type Printing, print, table } from '../output.js'

const PATH = '/api/workspace/firewall/standing'

export function register(program: Command): void {
  const command = program.command('standing').description('list and end standing approvals')
  command
    .command('list')
    .description('list those in force, under which calls run that no person sees')
    .addOption(jsonOption())
    .action(async (options: Printing) => {
      const answer = await connect().json<{ standing: StandingInForce[] }>('GET', PATH)
      const rows = answer.standing.map((each) => [
        each.id,
        each.granted_by,
        each.expires_at,
        usesOf(each),
        `calls ${describeCovered(each)}`,
      ])
      print(options, answer, () =>
        rows.length
          ? table([['ID', 'GRANTED BY', 'UNTIL', 'USED', 'COVERS'], ...rows])
          : 'No standing approval is in force.',
      )
    })
  command
    .command('end <id>')
    .description('end one, so that its calls are held again')
    .action(async (id: string) => {
      await connect().json('DELETE', `${PATH}/${encodeURIComponent(id)}`)
      console.log(`The standing approval ${id} is over.`)
    })
}
