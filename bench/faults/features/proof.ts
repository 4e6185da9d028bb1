// The checks on the log, its webhook and the encryption key, made once the faults have ended.
import { setTimeout as sleep } from 'node:timers/promises'
import { verifyLog } from '../../../src/core/log/verify.js'
import { FIREWALL, send } from '../../deployment.js'

export async function readLog(url, token) {
  const lines = (await send(url, 'GET', `${FIREWALL}/audit`, { token })).text.trimEnd().split('\n')
  const secrets = lines.flatMap((line) => line.match(/(?<=SECRET-)\d+/g) ?? []).map(Number)
  return {
    lines,
    events: lines.map((line) => JSON.parse(line)).filter(({ hash }) => hash),
    secrets: new Set(secrets),
  }
}

/** The log verifies, and has an event for every run that a client saw. */
export async function checkChain(url, { lines, events }, runs = []) {
  const keys = (await send(url, 'GET', '/.well-known/jwks.json')).body
  const claimed = new Set(events.filter(({ type }) => type === 'claimed').map(({ call }) => call))
  return [
    ...(await verifyLog(lines, keys).then(
      () => [],
      ({ message }) => [message],
    )),
    ...runs.filter(({ id }) => !claimed.has(id)).map(({ id }) => `the claim of ${id} is not in the log`),
  ]
}

/** Every event since the webhook was made reached it, and the first arrivals are in order. */
export async function checkWebhook({ delivered }, { events }) {
  const expected = events.slice(events.findIndex(({ type }) => type === 'webhook_created'))
  // A slow receiver is no violation, so this waits for as long as events keep coming.
  for (let seen = -1; seen < delivered.length && delivered.at(-1)?.position < expected.at(-1).position; ) {
    seen = delivered.length
    for (let second = 0; second < 45 && seen === delivered.length; second++) await sleep(1000)
  }
  const arrived = [...new Set(delivered.map(({ hash }) => hash))]
  const has = new Set(arrived)
  const missing = expected
    .filter(({ hash }) => !has.has(hash))
    .map(({ position }) => `event ${position} never arrived`)
  return missing.length || expected.every(({ hash }, index) => arrived[index] === hash)
    ? missing
    : ['events arrived out of order']
}

/** Once the server says that the old key can go, everything reads the same without it. */
export async function checkRotation(world, readAll) {
  await Promise.all(world.replicas.map((replica) => replica.kill()))
  const rotating = await world.start()
  for (let tries = 0; (await send(rotating.url, 'GET', '/readyz')).body.old_keys_in_use !== false; tries++) {
    if (tries === 600) return ['the old key was still in use after five minutes']
    await sleep(500)
  }
  const before = await readAll(rotating.url)
  await rotating.kill()
  const { url } = await world.start(undefined, { HOLDPOINT_OLD_ENCRYPTION_KEYS: '' })
  const after = await readAll(url).catch(() => new Map())
  return [...before.keys()]
    .filter((key) => after.get(key) !== before.get(key))
    .map((key) => `${key} cannot be read without the old key`)
}
