// Claude Code carries on unless a hook denies or exits 2. main.ts turns every other failure into a 2.
import { buffer } from 'node:stream/consumers'
import type { Command } from 'commander'
import { answerHook, OUTCOME_EVENTS } from '../../client/claude-code/hook.js'
import { runningCalls } from '../../client/claude-code/running.js'
import { createClient } from '../../client/client.js'
import { decodeText } from '../../protocol/text.js'
import { ownCommand, shellQuote } from './own-command.js'
import { waitOption } from './wait-option.js'

export const DEFAULT_WAIT = '9m'

// Past `--wait`: first the hook stops itself, whatever it is stuck on, and only then would its host.
const OWN_MARGIN_SECONDS = 15
const HOST_MARGIN_SECONDS = 30

interface Options {
  wait: number
  authoritative?: boolean
  printSettings?: boolean
}

export function register(program: Command): void {
  program
    .command('hook')
    .description("gate a coding agent's tool calls")
    .command('claude-code')
    .description('answer the event before or after a Claude Code tool, read from standard input')
    .addOption(waitOption('how long a held call waits before it is withdrawn and denied', DEFAULT_WAIT))
    .option('--authoritative', "skip Claude Code's own prompt for calls that the policy allows, too")
    .option('--print-settings', "print what to add to Claude Code's settings.json")
    .addHelpText('after', '\nNeeds HOLDPOINT_URL, and a gateway key in HOLDPOINT_KEY. Any failure exits 2.')
    .action((options: Options) =>
      options.printSettings ? console.log(JSON.stringify(settingsFor(options), null, 2)) : hook(options),
    )
}

async function hook({ wait: waitSeconds, authoritative = false }: Options): Promise<void> {
  // Until the answer is written, any way out is a block.
  process.exitCode = 2
  const stop = new AbortController()
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
    process.on(signal, () => {
      stop.abort(new Error(`the hook was stopped by ${signal}`))
      process.stdin.destroy(stop.signal.reason)
    })
  }
  setTimeout(
    () => {
      console.error('holdpoint: the hook ran out of time')
      process.exit(2)
    },
    (waitSeconds + OWN_MARGIN_SECONDS) * 1000,
  )

  const input = decodeText(await buffer(process.stdin), "the hook's input")
  // The settings never come from .env, because the agent can write that file and would choose its own gate.
  const output = await answerHook(
    {
      client: createClient(),
      running: runningCalls(process.env.HOLDPOINT_KEY ?? ''),
      projectDir: process.env.CLAUDE_PROJECT_DIR,
      authoritative,
      signal: stop.signal,
      timeoutMs: waitSeconds * 1000,
    },
    input,
  )
  process.stdout.write(`${JSON.stringify(output)}\n`, (error) => process.exit(error ? 2 : 0))
}

/** What to add to Claude Code's settings.json. */
export function settingsFor({ wait: waitSeconds, authoritative }: Options): object {
  const holdpoint = ownCommand().map(shellQuote).join(' ')
  const handler = {
    type: 'command',
    // The shell blocks where the hook cannot: when Node or the package is gone, or the process is killed.
    command: `${holdpoint} hook claude-code --wait ${waitSeconds}s${authoritative ? ' --authoritative' : ''} || exit 2`,
    timeout: waitSeconds + HOST_MARGIN_SECONDS,
    onFailure: 'block',
  }
  const reporter = { type: 'command', command: `${holdpoint} hook claude-code`, timeout: HOST_MARGIN_SECONDS }
  const after = Object.keys(OUTCOME_EVENTS).map((event) => [event, [{ matcher: '*', hooks: [reporter] }]])
  return { hooks: { PreToolUse: [{ matcher: '*', hooks: [handler] }], ...Object.fromEntries(after) } }
}
