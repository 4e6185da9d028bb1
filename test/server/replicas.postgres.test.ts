import { once } from 'node:events'
import { connect, createServer } from 'node:net'
import { expect, onTestFinished, test } from 'vitest'
import { someCall } from '../support/api.js'
import { emptyDatabase } from '../support/database.js'
import { startFakeSlack } from '../support/fake-slack.js'
import { BASE_SETTINGS } from '../support/holdpoint.js'
import { serve } from '../support/process.js'

async function deployment() {
  const [slack, database] = [await startFakeSlack(), await emptyDatabase({ migrated: false })]
  onTestFinished(async () => {
    slack.stop()
    await database.drop()
  })
  return { slack, env: { ...BASE_SETTINGS, ...slack.settings, ...database.settings } }
}

/** Stands between a server and PostgreSQL. While `mode` is `down` it refuses; while `silent`, it swallows. */
async function faultyLink(databaseUrl) {
  const target = new URL(databaseUrl)
  const sockets = new Set()
  let mode = 'up'
  const proxy = createServer((client) => {
    if (mode === 'down') return client.destroy()
    const upstream = connect(Number(target.port), target.hostname)
    for (const [from, to] of [
      [client, upstream],
      [upstream, client],
    ]) {
      sockets.add(from)
      from.on('data', (bytes) => mode === 'up' && to.write(bytes))
      from.on('error', () => {}).on('close', () => to.destroy())
    }
  })
  await once(proxy.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void proxy.close())
  return {
    url: Object.assign(new URL(databaseUrl), { hostname: '127.0.0.1', port: proxy.address().port }).href,
    set(next) {
      mode = next
      if (mode === 'down') for (const socket of sockets) socket.destroy()
    },
  }
}

test('replicas that start together share one queue, one claim, one limit and one card', async () => {
  const { slack, env } = await deployment()
  const replicas = await Promise.all([serve(env), serve(env), serve(env)])
  const [first, second] = replicas
  await first.setPolicy({
    rules: [{ tool_name_glob: 'draft', verdict: 'allow', limit: { calls: 7, per: '1h' } }],
  })
  const key = await first.key('gateway')
  const agents = replicas.map((replica) => replica.agentWith(key))
  const everywhere = (act) => Promise.all(Array.from({ length: 30 }, (_, index) => act(agents[index % 3])))

  const call = someCall({ call_id: 'c1' })
  const [id, ...twins] = new Set(await everywhere((agent) => agent.hold(call)))
  expect(twins).toEqual([])
  const parked = agents[2].poll(id, 55)
  await second.decide(id, 'approved')
  expect((await parked).state).toBe('approved')

  const runs = async (act) => (await everywhere(act)).filter(({ status }) => status === 200).length
  expect(await runs((agent) => agent.evaluate(call, id))).toBe(1)
  expect(await runs((agent) => agent.evaluate({ tool_name: 'draft' }))).toBe(7)
  await expect.poll(() => slack.messages.filter((card) => JSON.stringify(card).includes(id)).length).toBe(1)

  await first.ok('DELETE', `/api/workspace/keys/${key.id}`)
  await expect
    .poll(async () => (await second.request('GET', `/api/v1/firewall/approvals/${id}`, key)).status)
    .toBe(401)
})

test.each(['down', 'silent'])(
  'while the database is %s everything is 503, and then it recovers',
  async (mode) => {
    const { env } = await deployment()
    const link = await faultyLink(env.DATABASE_URL)
    const server = await serve({ ...env, DATABASE_URL: link.url })
    await server.setPolicy({ rules: [{ tool_name_glob: 'read', verdict: 'allow' }] })
    const agent = await server.agent()
    const id = await agent.hold()
    const parked = server.request('GET', `/api/v1/firewall/approvals/${id}?wait=55`, agent)
    await agent.poll(id, 0.1)

    link.set(mode)
    const answers = await Promise.all([
      agent.evaluate({ tool_name: 'read' }),
      agent.evaluate(someCall()),
      server.request('GET', '/readyz'),
      parked,
    ])
    expect(answers.map(({ status, body }) => `${status} ${body.error?.code}`)).toEqual(
      Array(4).fill('503 unavailable'),
    )
    expect((await server.request('GET', '/healthz')).status).toBe(200)

    link.set('up')
    await expect.poll(async () => (await agent.evaluate({ tool_name: 'read' })).status).toBe(200)
    await expect.poll(async () => (await server.decide(id, 'approved')).body.state).toBe('approved')
    await expect.poll(() => agent.poll(id, 55)).toMatchObject({ state: 'approved' })
  },
)
