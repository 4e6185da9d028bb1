// One deployment, several teams: each allowed team installs the app and becomes a workspace.
import type { ServerResponse } from 'node:http'
import type { App, Context } from '@slack/bolt'
import { InstallProvider } from '@slack/oauth'
import type { WebClientOptions } from '@slack/web-api'
import { Router } from 'express'
import { slackActor } from '../../events/append.js'
import { Refusal } from '../../protocol/errors.js'
import { findInstallation, removeInstallation, saveInstallation } from '../../workspaces/installations.js'
import type { Bot } from '../bot.js'
import type { SlackConfig } from '../config.js'
import { BOT_SCOPES } from '../manifest.js'

const INSTALLED = `Holdpoint is installed. In Slack, as an admin:

1. Invite @Holdpoint to a channel.
2. Run /holdpoint settings and choose that channel.
3. Run /holdpoint key for your first API key.
`

function say(response: ServerResponse, status: number, text: string): void {
  response.writeHead(status, { 'content-type': 'text/plain; charset=utf-8' }).end(text)
}

export function oauthRoutes(
  bot: Bot,
  oauth: NonNullable<SlackConfig['oauth']>,
  clientOptions: () => WebClientOptions,
): Router {
  const { store, config, log } = bot
  const installer = new InstallProvider({
    clientId: oauth.clientId,
    clientSecret: oauth.clientSecret,
    stateSecret: store.cipher.derive('slack oauth state'),
    directInstall: true,
    authorizationUrl: new URL('../oauth/v2/authorize', config.apiUrl).href,
    clientOptions: clientOptions(),
    logger: clientOptions().logger,
    installationStore: {
      async storeInstallation({ team, enterprise, bot: grant, user }) {
        const teamId = team?.id ?? enterprise?.id ?? ''
        if (!oauth.allowedTeams.includes(teamId)) {
          throw new Refusal('forbidden', `the Slack team ${teamId} is not in SLACK_ALLOWED_TEAMS`)
        }
        if (!grant || grant.refreshToken) {
          throw new Refusal(
            'invalid_request',
            'the Slack app needs a bot user, and token rotation turned off',
          )
        }
        await saveInstallation(
          store,
          { teamId, token: grant.token, botUserId: grant.userId, enterpriseId: enterprise?.id ?? null },
          slackActor(user.id),
        )
        bot.teams.forget(teamId)
      },
      fetchInstallation: () => Promise.reject(new Error('tokens are read through Teams')),
    },
  })
  const redirectUri = config.publicUrl && `${config.publicUrl}/slack/oauth_redirect`

  return Router()
    .get('/slack/install', (request, response) =>
      installer.handleInstallPath(request, response, {}, { scopes: BOT_SCOPES, redirectUri }),
    )
    .get('/slack/oauth_redirect', (request, response) =>
      installer.handleCallback(request, response, {
        success: () => say(response, 200, INSTALLED),
        failure: (error) => {
          log.warn({ err: error }, 'a Slack install failed')
          if (error instanceof Refusal) say(response, 403, `Nothing was installed: ${error.message}.\n`)
          else say(response, 400, `Nothing was installed (${error.code}). Start again at /slack/install.\n`)
        },
      }),
    )
}

export function listenToRemoval(app: App, { store, teams }: Bot): void {
  /** `revoked` lists the bot users whose tokens ended; an uninstall ends them all. */
  async function remove(
    { teamId, enterpriseId }: Context,
    eventTime: number | undefined,
    revoked?: string[],
  ): Promise<void> {
    // Slack retries an event for minutes, and must not undo a reinstall. Its times are whole seconds.
    const removedAt = new Date(eventTime ? (eventTime + 1) * 1000 : Date.now())
    const installation =
      (await findInstallation(store, { teamId: teamId ?? '' })) ??
      (await findInstallation(store, { teamId: enterpriseId ?? '' }))
    if (!installation || (revoked && !revoked.includes(installation.botUserId ?? ''))) return
    await removeInstallation(store, installation.teamId, removedAt)
    teams.forget(installation.teamId)
  }
  app.event('app_uninstalled', ({ context, body }) => remove(context, body.event_time))
  app.event('tokens_revoked', ({ context, body, event }) =>
    remove(context, body.event_time, event.tokens.bot ?? []),
  )
}
