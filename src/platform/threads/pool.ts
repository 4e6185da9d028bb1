// Work that grows with the size of its input runs on worker threads, so that it cannot stall other callers.
import { availableParallelism } from 'node:os'
import { isMainThread } from 'node:worker_threads'
import type { Piscina } from 'piscina'
import { Refusal } from '../../protocol/errors.js'
import type { Reply, Request } from './worker.js'

/** The worst input of this size takes a few milliseconds, so a thread would cost more than it spares. */
export const MAX_INLINE_SIZE = 4096

const IDLE_MS = 30_000

export interface Load {
  /** Whose work it is. Each owner has one task in the pool at a time, so owners take turns. */
  owner: string
  /** The input's length, in bytes or characters. */
  size: number
}

/** Threads run the built code, whether this module is read from there or from the source. */
const built = (path: string): string => new URL(`../../../dist/${path}`, import.meta.url).href

let pool: Promise<Piscina<Request, Reply>> | undefined
const lastTaskOf = new Map<string, Promise<unknown>>()

async function startPool(): Promise<Piscina<Request, Reply>> {
  const { Piscina } = await import('piscina')
  return new Piscina({
    filename: built('platform/threads/worker.js'),
    minThreads: 0,
    // With two or more, one owner can never occupy them all.
    maxThreads: Math.min(Math.max(2, availableParallelism() - 1), 4),
    idleTimeout: IDLE_MS,
    niceIncrement: 10,
    atomics: 'disabled',
    recordTiming: false,
  })
}

async function runInPool(owner: string, request: Request): Promise<unknown> {
  pool ??= startPool()
  const [threads, earlier] = [pool, lastTaskOf.get(owner)]
  const running = Promise.allSettled([earlier]).then(async () => (await threads).run(request))
  lastTaskOf.set(owner, running)
  const reply = await running.finally(() => lastTaskOf.get(owner) === running && lastTaskOf.delete(owner))
  if ('refusal' in reply) throw new Refusal(reply.refusal.code, reply.refusal.message)
  return reply.output
}

/**
 * Makes `task` run on a worker thread when its input is large. `module` is the path under `dist/` that
 * exports it. Its input and output are copied between threads, so they must be plain data.
 */
export function threaded<Input, Output>(
  module: string,
  task: (input: Input) => Output | Promise<Output>,
): (input: Input, load: Load) => Promise<Output> {
  return async (input, { owner, size }) =>
    size <= MAX_INLINE_SIZE || !isMainThread
      ? task(input)
      : ((await runInPool(owner, { module: built(module), name: task.name, input })) as Output)
}
