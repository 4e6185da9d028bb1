// Loaded into a server with --expose-gc. It answers with the megabytes that are still in use after a collection.
import { createServer } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import { isMainThread } from 'node:worker_threads'

async function measure(_request, response) {
  globalThis.gc()
  await sleep(200)
  globalThis.gc()
  const { heapUsed, arrayBuffers } = process.memoryUsage()
  response.end(String((heapUsed + arrayBuffers) / 2 ** 20))
}

if (isMainThread) createServer(measure).listen(Number(process.env.PROBE_PORT), '127.0.0.1').unref()
