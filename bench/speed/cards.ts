// How long an urgent card waits behind another agent's flood, at Slack's real pace.
import { setTimeout as sleep } from 'node:timers/promises'
import { deploy, newKey, send } from '../deployment.js'

const FLOOD = 300
const ROUNDS = 5
const TARGET_SECONDS = 5

export async function cardsBehindFlood({ slack, report }) {
  const rules = [{ tool_name_glob: 'urgent', verdict: 'pending_approval', risk: 'critical' }]
  const { server, hold } = await deploy(slack, { rules })
  const token = await newKey(server.url, 'bystander')

  async function secondsToCard(tool_name, number) {
    const startedAt = performance.now()
    const body = { tool_name, arguments: { number } }
    const id = (await send(server.url, 'POST', '/api/v1/firewall/evaluate', { token, body })).body.approval_id
    if (!id) throw new Error('the call was not held')
    const seconds = () => (performance.now() - startedAt) / 1000
    while (seconds() < 30 && !slack.messages.some(({ blocks }) => JSON.stringify(blocks).includes(id)))
      await sleep(20)
    return seconds()
  }

  // The flood is critical too, so that risk alone cannot bring the other agent's card forward.
  const flood = Array.from({ length: FLOOD }, (_, number) => ({ tool_name: 'urgent', arguments: { number } }))
  await Promise.all(flood.map((call) => hold(server.url, call)))
  await sleep(2000)
  for (const [tool, name] of [
    ['urgent', 'A critical'],
    ['routine', 'An unrated'],
  ]) {
    const waits = []
    for (let number = 0; number < ROUNDS; number++) waits.push(await secondsToCard(tool, number))
    const worst = Math.max(...waits)
    const work = `${name} hold's card, behind another agent's ${FLOOD} critical ones`
    report(
      work,
      `${worst.toFixed(1)} s (worst of ${ROUNDS})`,
      `within ${TARGET_SECONDS} s`,
      worst <= TARGET_SECONDS,
    )
  }
  await server.kill()
}
