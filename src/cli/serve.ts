import type { Command } from 'commander'
import { parseSettings, readEnvironment } from '../server/settings.js'

export function register(program: Command): void {
  program
    .command('serve')
    .description('run the approval service and the Slack app')
    .addHelpText('after', '\nSettings come from the environment and from .env; .env.example lists them.')
    .action(serve)
}

async function serve(): Promise<void> {
  const settings = parseSettings(readEnvironment())
  if (!settings.DATABASE_URL && process.stderr.isTTY) {
    console.error('Opening the embedded database. The first time, this takes about ten seconds.')
  }
  const { startServer } = await import('../server/server.js')
  const server = await startServer(settings)
  if (server.sandboxUrl) console.log(welcome(server.url, server.sandboxUrl))
  await new Promise((resolve) => process.on('SIGTERM', resolve).on('SIGINT', resolve))
  await server.stop()
  process.exit(0)
}

function welcome(url: string, sandboxUrl: string): string {
  return `
Holdpoint is running at ${url}, with a local sandbox in place of Slack.

1. Open the sandbox. Whoever has this link can approve calls until the server stops.

   ${sandboxUrl}

2. Hold a first call. Paste this into another terminal, in this directory:

   AGENT_KEY=$(npx holdpoint keys create first-agent --role gateway)
   curl -s ${url}/api/v1/firewall/evaluate -H "Authorization: Bearer $AGENT_KEY" \\
     -d '{"tool_name":"db.write","arguments":{"connection":"prod","sql":"DELETE FROM carts"}}'
`
}
