// How every Slack client connects.
import { LogLevel, type Logger as SlackLogger, type WebClientOptions } from '@slack/web-api'
import type { Logger } from 'pino'
import { type Dispatcher, EnvHttpProxyAgent, fetch, type RequestInit } from 'undici'
import type { SlackConfig } from '../config.js'

const CALL_TIMEOUT_MS = 8000

export interface Transport {
  logger: SlackLogger
  /** Goes through the operator's proxy, if there is one. */
  dispatcher: Dispatcher | undefined
  /** Makes a new object for each client, because Socket Mode modifies the options that it is given. */
  clientOptions: () => WebClientOptions
}

export function createTransport({ apiUrl, proxy }: SlackConfig, log: Logger): Transport {
  const logger = slackLogger(log)
  const dispatcher = proxy && new EnvHttpProxyAgent(proxy)
  const clientOptions = (): WebClientOptions => ({
    slackApiUrl: apiUrl,
    logger,
    fetch: dispatcher && ((url, init) => fetch(url, { ...(init as RequestInit), dispatcher })),
    // The outbox does the retrying, because it knows which calls may be repeated.
    retryConfig: { retries: 0 },
    rejectRateLimitedCalls: true,
    timeout: CALL_TIMEOUT_MS,
  })
  return { logger, dispatcher, clientOptions }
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
