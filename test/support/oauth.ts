export const OAUTH_SETTINGS = {
  SLACK_BOT_TOKEN: undefined,
  SLACK_CLIENT_ID: '1.2',
  SLACK_CLIENT_SECRET: 'client-secret',
}

/** Walks a browser through an install. `consent` turns Slack's consent URL into the query that Slack sends back. */
export async function install(appUrl, consent) {
  const start = await fetch(`${appUrl}/slack/install`, { redirect: 'manual' })
  const query = new URLSearchParams(await consent(new URL(start.headers.get('location'))))
  const cookie = start.headers.get('set-cookie').split(';')[0]
  const end = await fetch(`${appUrl}/slack/oauth_redirect?${query}`, { headers: { cookie } })
  return { status: end.status, text: await end.text() }
}
