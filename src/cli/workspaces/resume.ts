import type { Command } from 'commander'
import { stopsMeant } from '../../core/present/stops.js'
import { plural } from '../../protocol/text.js'
import { connect } from '../api.js'
import { jsonOption, type Printing, print } from '../output.js'
import { fetchStops, remarkOnStops, STOPS_PATH } from './stops.js'

export function register(program: Command): void {
  program
    .command('resume')
    .description('lift a stop')
    .argument('[agent]', 'the name or the glob that was stopped, or the id of the stop')
    .option('--all', 'lift every stop')
    .addOption(jsonOption())
    .action(async (agent: string | undefined, options: Printing & { all?: boolean }) => {
      const api = connect()
      const inForce = await fetchStops(api)
      const lifted = options.all && !agent ? inForce : stopsMeant(inForce, agent)
      for (const { id } of lifted) await api.json('DELETE', `${STOPS_PATH}/${id}`)
      await remarkOnStops(api)
      if (inForce.length && !lifted.length)
        throw new Error('nothing was lifted; name one of the stops above, or add --all')
      print(options, { lifted }, () =>
        lifted.length ? `Lifted ${plural(lifted.length, 'stop')}.` : 'No stop is in force.',
      )
    })
}
