// What the commands of both packages share: help, loading a subcommand, and exit codes.
import { readFileSync } from 'node:fs'
import { Command, CommanderError } from 'commander'
import { visibleLines } from '../protocol/text.js'

interface Program {
  /** Only the command that runs is loaded, because a hook pays for start-up on every tool call. */
  commands: Record<string, () => Promise<{ register: (program: Command) => void }>>
  footer: string
}

const EXIT_CODES = 'Exit codes: 0 done, 1 refused or failed, 2 wrong usage or any failure of a hook.'

export async function runProgram({ commands, footer }: Program): Promise<void> {
  const { name, description, version } = JSON.parse(
    readFileSync(new URL('../../package.json', import.meta.url), 'utf8'),
  )
  const program = new Command(name)
    .description(description)
    .version(version)
    .showHelpAfterError('(add --help for usage)')
    .addHelpText('after', `\n${footer}\n\n${EXIT_CODES}`)
    .exitOverride()

  const named = new Map(Object.entries(commands)).get(process.argv[2] ?? '')
  for (const load of named ? [named] : Object.values(commands)) (await load()).register(program)

  // A reader such as `head` may close the pipe early.
  process.stdout.on('error', (error: NodeJS.ErrnoException) =>
    process.exit(error.code === 'EPIPE' ? process.exitCode : 1),
  )

  try {
    await program.parseAsync()
  } catch (error) {
    if (error instanceof CommanderError) process.exit(error.exitCode === 0 ? 0 : 2)
    // A failed query's own message quotes its parameters, which may be secrets.
    const { message } = ('params' in (error as Error) ? (error as Error).cause : error) as Error
    console.error(`holdpoint: ${visibleLines(message)}`)
    process.exit(1)
  }
}
