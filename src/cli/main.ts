#!/usr/bin/env node
import { readFileSync } from 'node:fs'
import { Command, CommanderError } from 'commander'

/** Only the command that runs is loaded, because a hook pays for start-up on every tool call. */
const COMMANDS = new Map<string, () => Promise<{ register: (program: Command) => void }>>([
  ['serve', () => import('./serve.js')],
  ['demo', () => import('./demo.js')],
  ['approvals', () => import('./approvals.js')],
  ['policy', () => import('./policy.js')],
  ['events', () => import('./events.js')],
  ['keys', () => import('./keys.js')],
  ['secret', () => import('./secret.js')],
  ['workspaces', () => import('./workspaces.js')],
  ['manifest', () => import('./manifest.js')],
  ['doctor', () => import('./doctor.js')],
])

const FOOTER = `
Commands reach the server at HOLDPOINT_URL with the key in HOLDPOINT_KEY. Beside an embedded
server's data directory they find both by themselves.

Exit codes: 0 done, 1 refused or failed, 2 wrong usage.`

const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'))
const program = new Command('holdpoint')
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
  if (error instanceof CommanderError) process.exit(error.exitCode === 0 ? 0 : 2)
  const { visibleLines } = await import('../protocol/text.js')
  console.error(`holdpoint: ${visibleLines((error as Error).message)}`)
  process.exit(1)
}
