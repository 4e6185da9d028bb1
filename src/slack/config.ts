export interface SlackConfig {
  /** The base URL of every Slack client, ending in a slash. */
  apiUrl: string
  /** The token of the one team that is bound to the default workspace. */
  botToken?: string
  signingSecret?: string
  /** Socket Mode instead of HTTP. */
  appToken?: string
  oauth?: { clientId: string; clientSecret: string; allowedTeams: string[] }
  /** The default workspace's channel, until an admin sets one. */
  channel?: string
  defaultWorkspaceId: string
  /** This process's own listener, to which clicks are forwarded. */
  selfUrl: string
  publicUrl?: string
}
