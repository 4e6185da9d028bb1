import { exec } from 'node:child_process'
import { setTimeout as sleep } from 'node:timers/promises'
import { promisify } from 'node:util'
import postgres from 'postgres'
import { FIREWALL } from '../deployment.js'
import { featurePolicy } from './features/setup.js'
import { ask, policyOf } from './workload.js'

const pgCtl = (command) => promisify(exec)(`${process.env.TEST_PG_CTL} ${command}`)

/** Runs until the returned function is called, which resolves with how often each fault struck. */
export function injectFaults(world, random) {
  const { slack, replicas, history } = world
  const counts = {}
  const count = (name) => {
    counts[name] = (counts[name] ?? 0) + 1
    return counts[name]
  }
  let stopped = false

  const slackFaults = {
    'slack 429': () => ({ status: 429, retryAfter: 1 }),
    'slack 500': () => ({ status: 500 }),
    'slack silent': () => new Promise(() => {}),
    'slack late': () => sleep(12_000),
    'slack answer lost': () => ({ unanswered: true }),
  }
  slack.intercept = (method) => {
    slack.calls.length = 0
    if (!method.startsWith('chat.') || !random.chance(0.06)) return undefined
    const name = random.pick(Object.keys(slackFaults))
    count(name)
    return slackFaults[name]()
  }

  const faults = {
    async 'replica killed'(generation) {
      // The first replica to come back begins a key rotation, which the later faults then interrupt.
      if (generation === 1) world.keys.reverse()
      const index = random.upTo(replicas.length)
      if (replicas[index].hasCrashed()) history.failures.push('a replica crashed by itself')
      await replicas[index].kill()
      replicas[index] = await world.start(replicas[index].port)
    },
    // Sometimes for longer than a query may wait, with whatever locks the replica holds.
    async 'replica paused'() {
      const { pid } = random.pick(replicas)
      process.kill(pid, 'SIGSTOP')
      await sleep(random.upTo(6000))
      process.kill(pid, 'SIGCONT')
    },
    async 'lock stalled'() {
      const sql = postgres(world.databaseUrl, { max: 1 })
      const lock = random.pick([
        'select from approvals where settled_at is null limit 20 for update skip locked',
        'lock table limit_uses',
        'lock table jobs in share mode',
      ])
      await sql.begin((tx) => tx.unsafe(lock).then(() => sleep(random.upTo(6000)))).catch(() => {})
      await sql.end()
    },
    async 'postgres crashed'() {
      await pgCtl('stop -m immediate')
      await sleep(random.upTo(1000))
      await pgCtl('start')
    },
    async 'policy changed'(generation) {
      await ask(world, random, 'PUT', `${FIREWALL}/policy`, { body: policyOf(generation) })
      await ask(world, random, 'PUT', `${FIREWALL}/policy`, {
        token: world.features.admin,
        body: featurePolicy(generation),
      })
    },
    async 'secret changed'(generation) {
      const secret = `the-signing-secret-${generation}`
      await ask(world, random, 'PUT', `${FIREWALL}/settings`, { body: { approval_webhook_secret: secret } })
      world.secret = secret
    },
  }
  // Every kind strikes once in each round, so that a short run meets them all.
  const striking = (async () => {
    while (!stopped) {
      for (const names = Object.keys(faults); names.length; await sleep(random.upTo(2000))) {
        const [name] = names.splice(random.upTo(names.length), 1)
        await faults[name](count(name))
      }
    }
  })()

  return async () => {
    stopped = true
    await striking
    slack.intercept = undefined
    if (replicas.some((replica) => replica.hasCrashed())) history.failures.push('a replica crashed by itself')
    return counts
  }
}
