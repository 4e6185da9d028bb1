// Lines between an MCP client and its server. Only `tools/call` waits, and only for the gate.
import type { Client } from '../client.js'
import { HoldpointError, refusalText } from '../error.js'
import { report } from '../perform.js'
import { type Hold, seekPermit } from '../permit.js'
import {
  invalidRequest,
  keyOf,
  progress,
  readClientMessage,
  skim,
  type ToolCall,
  toolError,
  withIdempotencyKey,
} from './messages.js'

const PROGRESS_MS = 5000

export interface RelayOptions {
  client: Client
  /** The server's name in the policy: a prefix of its tools' names, and their `skill_name`. */
  name: string | undefined
  /** How long a call waits before the client is told to retry it. */
  waitMs: number
  toClient: (line: string) => void
  toServer: (line: string) => void
}

interface Relay {
  fromClient: (line: string) => void
  fromServer: (line: string) => void
  /** Withdraws the calls that are waiting, and resolves once the gate has been told all there is to tell. */
  close: () => Promise<void>
}

export function createRelay({ client, name, waitMs, toClient, toServer }: RelayOptions): Relay {
  /** By request id: calls that the server has not seen, and the permits of those that it is running. */
  const waiting = new Map<string, AbortController>()
  const forwarded = new Map<string, string>()
  const unfinished = new Set<Promise<void>>()
  let isClosed = false

  function track(work: Promise<void>): void {
    unfinished.add(work)
    void work.finally(() => unfinished.delete(work))
  }

  async function gate(request: ToolCall, line: string): Promise<void> {
    const { id, progressToken } = request
    const cancellation = new AbortController()
    const { signal } = cancellation
    waiting.set(keyOf(id), cancellation)

    let ticker: NodeJS.Timeout | undefined
    let ticks = 0
    const onHeld = ({ approvalId }: Hold): void => {
      if (progressToken === undefined) return
      const tick = (): void => {
        if (!signal.aborted) toClient(progress(progressToken, ++ticks, `Waiting for approval ${approvalId}`))
      }
      clearInterval(ticker)
      ticker = setInterval(tick, PROGRESS_MS)
      tick()
    }
    // A request id is only a counter, so there is no `call_id`: a retry finds its card by what it says.
    const toolName = name ? `${name}.${request.name}` : request.name
    const call = { toolName, skillName: name, arguments: request.arguments }
    try {
      const answer = await seekPermit(client, call, { signal, timeoutMs: waitMs, onHeld }, 'wait')
      signal.throwIfAborted()
      if (answer.status === 'pending') return toClient(toolError(id, pendingText(answer.approvalId)))
      forwarded.set(keyOf(id), answer.id)
      toServer(withIdempotencyKey(line, answer.id))
    } catch (error) {
      const text =
        error instanceof HoldpointError ? refusalText(error) : `Holdpoint did not run this call: ${error}`
      if (!signal.aborted) toClient(toolError(id, text))
    } finally {
      clearInterval(ticker)
      waiting.delete(keyOf(id))
    }
  }

  function route(line: string): void {
    const message = readClientMessage(line)
    const key = message.kind === 'other' ? '' : keyOf(message.id)
    if (message.kind === 'call') {
      if (waiting.has(key) || forwarded.has(key)) throw new Error('a call with this id is still open')
      track(gate(message, line))
    } else if (waiting.has(key)) waiting.get(key)?.abort()
    else toServer(line)
  }

  return {
    fromClient(line) {
      if (isClosed) return
      try {
        route(line)
      } catch (error) {
        const { id = null, method } = skim(line)
        // The id of an answer is the server's, and an error under it would end some request of the client's.
        toClient(invalidRequest(method === undefined ? null : id, (error as Error).message))
      }
    },
    fromServer(line) {
      toClient(line)
      if (forwarded.size === 0) return
      const { id = null, method, error, result } = skim(line)
      const permitId = method === undefined ? forwarded.get(keyOf(id)) : undefined
      if (!permitId) return
      forwarded.delete(keyOf(id))
      // A task has only been started, and its outcome is not known yet.
      if (!result?.task) track(report(client, permitId, error || result?.isError ? 'failed' : 'succeeded'))
    },
    async close() {
      isClosed = true
      for (const cancellation of waiting.values()) cancellation.abort()
      await Promise.all(unfinished)
    },
  }
}

function pendingText(approvalId: string): string {
  return `Holdpoint has not run this call yet: it is pending as approval ${approvalId}.
Retry with exactly the same arguments to keep waiting. Reviewers will not be asked twice.`
}
