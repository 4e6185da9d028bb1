import type { Command } from 'commander'
import type { Check } from '../../protocol/schemas/workspace.js'
import { type Api, connect } from '../api.js'
import { jsonOption, type Printing, print, table } from '../output.js'

export function register(program: Command): void {
  program
    .command('doctor')
    .description(
      "check the running server's database, Slack set-up, callback and upstreams; exit 1 if any check fails",
    )
    .addOption(jsonOption())
    .action(async (options: Printing) => printChecks(options, await fetchChecks(connect())))
}

export async function fetchChecks(api: Api): Promise<Check[]> {
  return (await api.json<{ checks: Check[] }>('GET', '/api/workspace/doctor')).checks
}

/** Also sets the exit code, if a check failed. */
export function printChecks(options: Printing, checks: Check[]): void {
  const rows = checks.flatMap(({ ok, name, detail, fix }) => [
    [ok ? (fix ? 'WARN' : 'ok') : 'FAIL', name, detail],
    ...(fix ? [['', '', `Fix: ${fix}`]] : []),
  ])
  print(options, { checks }, () => table(rows))
  if (checks.some(({ ok }) => !ok)) process.exitCode = 1
}
