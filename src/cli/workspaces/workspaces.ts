import type { Command } from 'commander'
import type { WorkspaceView } from '../../protocol/schemas/workspace.js'
import { connect } from '../api.js'
import { jsonOption, type Printing, print, remark, table } from '../output.js'

const PATH = '/api/workspaces'

export function register(program: Command): void {
  const workspaces = program
    .command('workspaces')
    .description('create and list workspaces (needs the root token)')
  workspaces
    .command('create <name>')
    .description('create a workspace and print its admin token, once')
    .addOption(jsonOption())
    .action(async (name: string, options: Printing) => {
      const made = await connect().json<{ id: string; admin_token: string }>('POST', PATH, { name })
      if (!options.json)
        remark(`Created workspace "${name}" (${made.id}). Its admin token is not shown again.`)
      print(options, made, () => made.admin_token)
    })
  workspaces
    .command('list')
    .description('list the workspaces')
    .addOption(jsonOption())
    .action(async (options: Printing) => {
      const answer = await connect().json<{ workspaces: WorkspaceView[] }>('GET', PATH)
      const rows = answer.workspaces.map(({ id, name, created_at }) => [id, name, created_at])
      print(options, answer, () => table([['ID', 'NAME', 'CREATED'], ...rows]))
    })
}
