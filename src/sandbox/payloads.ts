// What Slack would send to the app, signed as Slack signs it.
import { createHmac } from 'node:crypto'
import type { Button, InputBlock, KnownBlock } from '@slack/types'
import { type Message, type OpenView, SANDBOX_CHANNEL, SANDBOX_TEAM } from './team.js'

interface SubmissionAnswer {
  response_action?: 'update' | 'errors'
  view?: OpenView
  errors?: Record<string, string>
}

interface Sender {
  click: (user: string, button: Button, where: { message: Message } | { view: OpenView }) => Promise<unknown>
  submit: (
    user: string,
    view: OpenView,
    typed: Record<string, string | undefined>,
  ) => Promise<SubmissionAnswer>
  command: (user: string, text: string) => Promise<unknown>
  openHome: (user: string) => Promise<unknown>
}

export function createSender(
  eventsUrl: string,
  signingSecret: string,
  responseUrl: (user: string) => string,
): Sender {
  async function send(type: 'json' | 'x-www-form-urlencoded', body: string): Promise<SubmissionAnswer> {
    const timestamp = String(Math.floor(Date.now() / 1000))
    const signature = createHmac('sha256', signingSecret).update(`v0:${timestamp}:${body}`).digest('hex')
    const headers = {
      'content-type': `application/${type}`,
      'x-slack-request-timestamp': timestamp,
      'x-slack-signature': `v0=${signature}`,
    }
    const response = await fetch(eventsUrl, { method: 'POST', headers, body })
    return JSON.parse((await response.text()) || '{}')
  }
  const sendForm = (fields: Record<string, string>) =>
    send('x-www-form-urlencoded', String(new URLSearchParams(fields)))
  const interact = (user: string, payload: object) => {
    const from = { team: { id: SANDBOX_TEAM }, user: { id: user, team_id: SANDBOX_TEAM }, trigger_id: user }
    return sendForm({ payload: JSON.stringify({ ...from, ...payload }) })
  }

  return {
    click: (user, button, where) =>
      interact(user, {
        type: 'block_actions',
        actions: [button],
        ...where,
        ...('message' in where && {
          channel: { id: where.message.channel },
          response_url: responseUrl(user),
        }),
      }),
    submit(user, view, typed) {
      const inputs = (view.blocks as KnownBlock[]).filter((block) => block.type === 'input')
      const values = Object.fromEntries(
        inputs.map((input) => [input.block_id, stateOf(input, typed[input.block_id ?? ''])]),
      )
      return interact(user, { type: 'view_submission', view: { ...view, state: { values } } })
    },
    command: (user, text) =>
      sendForm({
        command: '/holdpoint',
        text,
        team_id: SANDBOX_TEAM,
        channel_id: SANDBOX_CHANNEL,
        user_id: user,
        trigger_id: user,
        response_url: responseUrl(user),
      }),
    openHome(user) {
      const event = { type: 'app_home_opened', user, tab: 'home' }
      return send('json', JSON.stringify({ type: 'event_callback', team_id: SANDBOX_TEAM, event }))
    },
  }
}

function stateOf({ element }: InputBlock, value: string | undefined): object {
  const state = {
    type: element.type,
    value,
    selected_conversation: value,
    selected_option: value && { value },
  }
  return { [element.action_id ?? '']: state }
}
