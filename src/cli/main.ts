#!/usr/bin/env node
import { readFileSync } from 'node:fs'
import type { Command } from 'commander'

// To a hook's host, only 2 means "block"; after a crash's 1 it would run the tool. This comes before
// any other module is loaded, so that it covers a broken installation too.
if (process.argv[2] === 'hook') {
  process.on('exit', (code) => {
    if (code !== 0) process.exitCode = 2
  })
}
const commander = await import('commander')

/** Only the command that runs is loaded, because a hook pays for start-up on every tool call. */
const COMMANDS = new Map<string, () => Promise<{ register: (program: Command) => void }>>([
  ['serve', () => import('./serve.js')],
  ['demo', () => import('./demo.js')],
  ['approvals', () => import('./approvals.js')],
  ['policy', () => import('./policy.js')],
  ['events', () => import('./events.js')],
  ['audit', () => import('./audit.js')],
  ['webhooks', () => import('./webhooks.js')],
  ['db', () => import('./db.js')],
  ['keys', () => import('./keys.js')],
  ['upstreams', () => import('./upstreams.js')],
  ['secret', () => import('./secret.js')],
  ['workspaces', () => import('./workspaces.js')],
  ['manifest', () => import('./manifest.js')],
  ['doctor', () => import('./doctor.js')],
  ['mcp', () => import('./mcp.js')],
  ['hook', () => import('./hook.js')],
])

const FOOTER = `
Commands reach the server at HOLDPOINT_URL with the key in HOLDPOINT_KEY. Beside an embedded
server's data directory, all but mcp and hook find both by themselves.

Exit codes: 0 done, 1 refused or failed, 2 wrong usage or any failure of a hook.`

const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'))
const program = new commander.Command('holdpoint')
  .description("A self-hosted Slack approval gate for AI agents' tool calls")
  .version(version)
  .showHelpAfterError('(add --help for usage)')
  .addHelpText('after', FOOTER)
  .exitOverride()

const named = COMMANDS.get(process.argv[2] ?? '')
for (const load of named ? [named] : COMMANDS.values()) (await load()).register(program)

// A reader such as `head` may close the pipe early.
process.stdout.on('error', (error: NodeJS.ErrnoException) =>
  process.exit(error.code === 'EPIPE' ? process.exitCode : 1),
)

try {
  await program.parseAsync()
} catch (error) {
  if (error instanceof commander.CommanderError) process.exit(error.exitCode === 0 ? 0 : 2)
  const { visibleLines } = await import('../protocol/text.js')
  console.error(`holdpoint: ${visibleLines((error as Error).message)}`)
  process.exit(1)
}
