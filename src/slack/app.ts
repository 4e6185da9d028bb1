// The Bolt app: its receiver, its listeners and its outbox worker.
import { setTimeout as sleep } from 'node:timers/promises'
import { App, ExpressReceiver, SocketModeReceiver } from '@slack/bolt'
import { LogLevel, type Logger as SlackLogger, type WebClientOptions } from '@slack/web-api'
import { Router } from 'express'
import type { Logger } from 'pino'
import type { Database } from '../db/store.js'
import { startWorker } from '../jobs/worker.js'
import type { Check } from '../protocol/workspace.js'
import { listenToAdminModals } from './admin-modals.js'
import type { Bot } from './bot.js'
import { listenToClicks } from './clicks.js'
import { listenToCommand } from './command.js'
import { diagnose } from './doctor.js'
import { codeOf, failureOf } from './errors.js'
import { listenToHome } from './home.js'
import { listenToRemoval, oauthRoutes } from './oauth.js'
import { runJob } from './posting.js'
import { createTeams } from './teams.js'

const CALL_TIMEOUT_MS = 8000
const RECONNECT_MS = 5000

interface SlackApp {
  router: Router
  /** For `/readyz`. */
  state: () => string
  diagnose: (workspaceId: string) => Promise<Check[]>
  /** Never waits for Slack, which may be down. */
  start: (database: Database) => Promise<void>
  /** Finishes the clicks and jobs in flight. The listener must stay open until then. */
  stop: () => Promise<void>
}

export function createSlackApp(parts: Omit<Bot, 'teams'>, onSlackError: (code: string) => void): SlackApp {
  const { config, log } = parts
  const logger = slackLogger(log)
  // Each client gets its own object, since Socket Mode writes to it. Retrying is the outbox's job.
  const clientOptions = (): WebClientOptions => ({
    slackApiUrl: config.apiUrl,
    logger,
    retryConfig: { retries: 0 },
    rejectRateLimitedCalls: true,
    timeout: CALL_TIMEOUT_MS,
  })
  const bot: Bot = { ...parts, teams: createTeams(parts.store, config, clientOptions) }
  const router = Router()
  if (config.oauth) router.use(oauthRoutes(bot, config.oauth, clientOptions()))

  const socket = config.appToken
    ? new SocketModeReceiver({
        appToken: config.appToken,
        logger,
        autoReconnectEnabled: false,
        installerOptions: { clientOptions: clientOptions() },
      })
    : undefined
  const receiver =
    socket ??
    (config.signingSecret && new ExpressReceiver({ signingSecret: config.signingSecret, router, logger }))
  const inFlight = new Set<Promise<void>>()
  if (receiver) {
    // Listeners find their team themselves: Bolt would do it before they could acknowledge.
    const authorize = async (): Promise<object> => ({})
    const app = new App({
      receiver,
      authorize,
      logger,
      clientOptions: clientOptions(),
      convoStore: false,
      ignoreSelf: false,
    })
    app.use(({ next }) => {
      const work: Promise<void> = next().finally(() => inFlight.delete(work))
      inFlight.add(work)
      return work
    })
    app.error(async (error) => log.error({ err: error.original ?? error }, 'a Slack listener failed'))
    for (const listen of [
      listenToClicks,
      listenToCommand,
      listenToAdminModals,
      listenToHome,
      listenToRemoval,
    ])
      listen(app, bot)
  }

  const stopping = new AbortController()
  let state = receiver ? 'ok' : 'not configured'
  let socketState: string | undefined
  let stopWorker = async (): Promise<void> => {}

  async function stayConnected({ client }: SocketModeReceiver): Promise<void> {
    while (!stopping.signal.aborted) {
      socketState = 'connecting'
      const closed = new Promise((resolve) => client.once('disconnected', resolve))
      try {
        await client.start()
        socketState = undefined
        await closed
      } catch (err) {
        log.error({ err }, 'Socket Mode could not connect; check SLACK_APP_TOKEN')
        client.removeAllListeners('disconnected')
        await sleep(RECONNECT_MS, undefined, { ref: false })
      }
    }
  }

  return {
    router,
    state: () => socketState ?? state,
    diagnose: (workspaceId) => diagnose(bot, workspaceId),
    async start(database) {
      if (!receiver) return
      if (socket) void stayConnected(socket)
      const noteFailure = (error: unknown): void => {
        const code = codeOf(error)
        // A workspace without a Slack team says nothing about Slack.
        if (code === 'not_installed') return
        state = `failing: ${code}`
        onSlackError(code)
      }
      if (config.botToken) bot.teams.ofWorkspace(config.defaultWorkspaceId).catch(noteFailure)
      const run: Parameters<typeof startWorker>[1]['run'] = async (job) => {
        try {
          const pace = await runJob(bot, job)
          state = 'ok'
          return pace
        } catch (error) {
          noteFailure(error)
          throw error
        }
      }
      stopWorker = await startWorker(database, { run, failureOf }, log)
    },
    async stop() {
      stopping.abort()
      await Promise.allSettled([stopWorker(), ...inFlight])
      await socket?.stop()
    },
  }
}

/** Slack's libraries log whole payloads below `warn`, and in their later arguments. Neither is kept. */
function slackLogger(log: Logger): SlackLogger {
  const ignore = (): void => {}
  const warn = (message: unknown): void =>
    log.warn(typeof message === 'string' ? message.slice(0, 200) : 'Slack error')
  return {
    debug: ignore,
    info: ignore,
    warn,
    error: warn,
    setLevel: ignore,
    setName: ignore,
    getLevel: () => LogLevel.WARN,
  }
}
