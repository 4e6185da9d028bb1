// Slack's side, on loopback: the Web API with its limits and faults, Socket Mode, and signed payloads.
import { createHmac } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { text } from 'node:stream/consumers'
import { WebSocketServer } from 'ws'
import { limitBroken, partsOf } from './blocks.js'

const TEAM = 'T0TEST'
const SIGNING_SECRET = 'slack-signing-secret-for-tests'

export async function startFakeSlack() {
  const state = {
    users: {
      U0ADMIN: { is_admin: true },
      U0OWNER: { is_owner: true },
      U0MEMBER: {},
      U0DBA1: {},
      U0DBA2: {},
      U0GUEST: { is_restricted: true },
      U0GONE: { is_admin: true, deleted: true },
      U0OUTSIDER: { team_id: 'T0ELSEWHERE', is_admin: true, is_stranger: true },
      U0GRID: {
        team_id: 'T0SIBLING',
        is_admin: true,
        enterprise_user: { enterprise_id: 'E0GRID', teams: [TEAM] },
      },
    },
    groups: { S0DBA: ['U0DBA1', 'U0DBA2'] },
    scopes: 'chat:write,commands,users:read,usergroups:read',
    calls: [],
    messages: [],
    /** What went to a response_url, and so to one person. */
    replies: [],
    /** Every view that was opened, updated or published, in order. */
    views: [],
    /** `(method, parameters)`, awaited before each call. It may return a result such as `{error}`,
     * `{status, retryAfter}`, or `{unanswered: true}` to carry the call out and hang up. */
    intercept: undefined,
  }
  let count = 0
  const showView = ({ view, view_id }) => {
    if (limitBroken(view)) return { error: limitBroken(view) }
    state.views.push({ ...view, id: view_id ?? `V${++count}` })
    return { view: state.views.at(-1) }
  }
  const methods = {
    'auth.test': () => ({ team_id: TEAM, team: 'Test', enterprise_id: 'E0GRID', user_id: 'U0BOT' }),
    'apps.connections.open': () => ({ url: url.replace('http', 'ws') }),
    'users.info': ({ user }) =>
      state.users[user]
        ? { user: { id: user, team_id: TEAM, ...state.users[user] } }
        : { error: 'user_not_found' },
    'usergroups.users.list': ({ usergroup }) =>
      state.groups[usergroup] ? { users: state.groups[usergroup] } : { error: 'no_such_subteam' },
    'chat.postMessage': (message) => {
      if (limitBroken(message)) return { error: limitBroken(message) }
      const ts = `1800000000.${String(++count).padStart(6, '0')}`
      state.messages.push({ ...message, ts })
      return { channel: message.channel, ts }
    },
    'chat.update': (update) => {
      const message = state.messages.find(({ ts, channel }) => ts === update.ts && channel === update.channel)
      if (!message || limitBroken(update))
        return { error: message ? limitBroken(update) : 'message_not_found' }
      Object.assign(message, { text: update.text, blocks: update.blocks })
      return {}
    },
    'chat.postEphemeral': () => ({}),
    'views.open': showView,
    'views.update': showView,
    'views.publish': showView,
    respond(reply) {
      state.replies.push(reply)
      return {}
    },
  }

  const server = createServer(async (request, response) => {
    const method = request.url.split('/').at(-1)
    const body = await text(request).catch(() => '')
    const parameters = body.startsWith('{') ? JSON.parse(body) : Object.fromEntries(new URLSearchParams(body))
    for (const key of ['blocks', 'view']) {
      if (typeof parameters[key] === 'string') parameters[key] = JSON.parse(parameters[key])
    }
    state.calls.push({ method, parameters, at: Date.now() })
    const fault = await state.intercept?.(method, parameters)
    if (fault?.status) return response.writeHead(fault.status, { 'retry-after': fault.retryAfter ?? 1 }).end()
    if (fault?.unanswered) {
      methods[method](parameters)
      return response.destroy()
    }
    const result = fault ?? methods[method]?.(parameters) ?? { error: 'unknown_method' }
    response.writeHead(200, { 'content-type': 'application/json', 'x-oauth-scopes': state.scopes })
    response.end(JSON.stringify({ ok: !result.error, ...result }))
  })
  const sockets = new WebSocketServer({ server }).on('connection', (socket) =>
    socket.send('{"type":"hello"}'),
  )
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const url = `http://127.0.0.1:${server.address().port}`

  const from = (user) => ({
    team: { id: TEAM },
    user: { id: user, team_id: state.users[user]?.team_id ?? TEAM },
    trigger_id: `trigger-${++count}`,
  })

  return Object.assign(state, {
    sockets: sockets.clients,
    settings: {
      SLACK_API_URL: `${url}/api/`,
      SLACK_BOT_TOKEN: 'xoxb-for-tests',
      SLACK_SIGNING_SECRET: SIGNING_SECRET,
      SLACK_CHANNEL: 'C0APPROVALS',
    },
    responseUrl: `${url}/respond`,
    /** The payload for pressing a button of a message or a view. */
    press(surface, actionId, user) {
      const button = partsOf(surface.blocks, 'button').find(({ action_id }) => action_id === actionId)
      if (!button) throw new Error(`there is no ${actionId} button`)
      const where = surface.ts
        ? { channel: { id: surface.channel }, message: { ts: surface.ts }, response_url: `${url}/respond` }
        : { view: surface }
      return { type: 'block_actions', ...from(user), ...where, actions: [button] }
    },
    /** The payload for submitting a modal. `inputs` maps each block id to the state of its element. */
    submission(view, user, inputs = {}) {
      const values = Object.fromEntries(Object.entries(inputs).map(([id, input]) => [id, { [id]: input }]))
      return { type: 'view_submission', ...from(user), view: { ...view, state: { values } } }
    },
    command: (words, user) => ({
      command: '/holdpoint',
      text: words,
      team_id: TEAM,
      channel_id: 'C0APPROVALS',
      user_id: user,
      trigger_id: `trigger-${++count}`,
      response_url: `${url}/respond`,
    }),
    event: (event, team = TEAM) => ({ type: 'event_callback', team_id: team, event }),
    /** Delivers a payload over HTTP, and gives up after three seconds as Slack does. */
    async deliver(appUrl, payload, secret = SIGNING_SECRET) {
      const form = new URLSearchParams(payload.command ? payload : { payload: JSON.stringify(payload) })
      const body = payload.event ? JSON.stringify(payload) : String(form)
      const timestamp = String(Math.floor(Date.now() / 1000))
      const headers = {
        'content-type': payload.event ? 'application/json' : 'application/x-www-form-urlencoded',
        'x-slack-request-timestamp': timestamp,
        'x-slack-signature': `v0=${createHmac('sha256', secret).update(`v0:${timestamp}:${body}`).digest('hex')}`,
      }
      const signal = AbortSignal.timeout(3000)
      const response = await fetch(`${appUrl}/slack/events`, { method: 'POST', headers, body, signal })
      return { status: response.status, body: JSON.parse((await response.text()) || 'null') }
    },
    stop() {
      for (const socket of sockets.clients) socket.terminate()
      server.close().closeAllConnections()
    },
  })
}
