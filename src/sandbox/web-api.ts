// The few Web API methods that Holdpoint calls.
import { addMessage, type OpenView, SANDBOX_TEAM, type Team, USERS } from './team.js'

type Parameters = Record<string, string | undefined>

export function callMethod(team: Team, method: string, parameters: Parameters): object {
  const { channel = '', ts, text = '', user = '', thread_ts } = parameters
  const blocks = parameters.blocks && JSON.parse(parameters.blocks)
  const show = (views: Map<string, OpenView>, userId: string): object => {
    const view = { ...JSON.parse(parameters.view ?? '{}'), id: userId }
    views.set(userId, view)
    team.revision++
    return { view }
  }

  switch (method) {
    case 'auth.test':
      return { team_id: SANDBOX_TEAM, team: 'the sandbox', user_id: 'U0BOT' }
    case 'users.info':
      return USERS[user]
        ? { user: { id: user, team_id: SANDBOX_TEAM, ...USERS[user] } }
        : { error: 'user_not_found' }
    case 'usergroups.users.list':
      return { users: ['U0MEMBER'] }
    case 'chat.postMessage':
      return { channel, ts: addMessage(team, { channel, text, blocks, thread_ts }).ts }
    case 'chat.postEphemeral':
      return { message_ts: addMessage(team, { channel, text, blocks, onlyFor: user }).ts }
    case 'chat.update': {
      const message = team.messages.find((each) => each.ts === ts)
      if (!message) return { error: 'message_not_found' }
      Object.assign(message, { text, blocks })
      team.revision++
      return { channel, ts }
    }
    // A user has one modal at a time here, so their id serves as trigger id and as view id.
    case 'views.open':
      return show(team.modals, parameters.trigger_id ?? '')
    case 'views.update':
      return show(team.modals, parameters.view_id ?? '')
    case 'views.publish':
      return show(team.homes, parameters.user_id ?? '')
    default:
      return { error: 'unknown_method' }
  }
}
