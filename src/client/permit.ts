// Every integration asks the gate here: it evaluates a call, waits if the call is held, and claims the approval.
import { sha256 } from '../protocol/ids.js'
import { normalize, parseJson } from '../protocol/json.js'
import type { Answer, Approval, Call, Client } from './client.js'
import { type Limits, pause } from './connection.js'
import { alreadyRan, HoldpointError } from './error.js'

/** Keeps a server that is shutting down, and so answers polls at once, from being polled in a tight loop. */
const BETWEEN_POLLS_MS = 100
const CLEANUP_LIMITS: Limits = { timeoutMs: 2000 }

export interface Hold {
  approvalId: string
  toolName: string
  callId: string | undefined
}

interface PermitOptions extends Limits {
  /** Resumes this approval. */
  approvalId?: string
  /** Awaited when the call is held, and again if a changed policy puts a new approval in its place. */
  onHeld?: (hold: Hold) => unknown
}

/** Permission to run a call, now and once. */
interface Permit {
  status: 'run'
  id: string
  /** Whether a reviewer let it through, as opposed to the policy. */
  approved: boolean
}

type Pending = Extract<Answer, { status: 'pending' }>

/** Waits for a decision. At the deadline, it withdraws the hold and throws `timed_out`. */
export async function obtainPermit(client: Client, call: Call, options: PermitOptions): Promise<Permit> {
  const answer = await seekPermit(client, call, options, 'wait')
  if (answer.status === 'run') return answer
  const { approvalId } = answer
  await withdraw(client, approvalId)
  throw new HoldpointError('timed_out', `nobody decided approval ${approvalId} in time`, { approvalId })
}

/** Resolves with a permit, or with the hold, still open, if nobody has decided in time. An abort withdraws the hold. */
export async function seekPermit(
  client: Client,
  call: Call,
  { approvalId, onHeld, signal, timeoutMs = Number.POSITIVE_INFINITY }: PermitOptions,
  mode: 'wait' | 'no-wait',
): Promise<Permit | Pending> {
  if (!(timeoutMs >= 0)) throw new TypeError('timeoutMs must be a number of milliseconds')
  const deadline = performance.now() + timeoutMs
  const leftMs = (): number => Math.max(deadline - performance.now(), 0)
  const limits = (): Limits => ({ signal, timeoutMs: leftMs() })

  async function decision(id: string): Promise<Approval> {
    for (;;) {
      const approval = await client.approval(id, { ...limits(), waitMs: mode === 'wait' ? leftMs() : 0 })
      if (approval.state !== 'pending' || mode === 'no-wait' || leftMs() <= BETWEEN_POLLS_MS) return approval
      await pause(BETWEEN_POLLS_MS, signal)
    }
  }

  try {
    let answer =
      approvalId === undefined
        ? await client.evaluate(call, limits())
        : await resubmit(client, call, await client.approval(approvalId, limits()), limits)
    while (answer.status === 'pending') {
      if (answer.approvalId !== approvalId) {
        approvalId = answer.approvalId
        await onHeld?.({ approvalId, toolName: call.toolName, callId: call.callId })
      }
      const approval = await decision(approvalId)
      if (approval.state === 'pending') return answer
      // A poll permits nothing. Whatever it says, only the answer to the resubmission counts.
      answer = await resubmit(client, call, approval, limits)
      if (answer.status === 'pending' && answer.approvalId === approvalId) {
        throw new HoldpointError('unreachable', `the gate says both that ${approvalId} is pending and is not`)
      }
    }
    if (signal?.aborted) await reportNotStarted(client, answer.id)
    signal?.throwIfAborted()
    return { ...answer, approved: answer.id === approvalId }
  } catch (error) {
    if (approvalId !== undefined && signal?.aborted) await withdraw(client, approvalId)
    if (error instanceof HoldpointError) error.approvalId ??= approvalId
    throw error
  }
}

/**
 * The gate holds a replay anew unless it has a `call_id`. To a caller who waited or resumed, it is
 * the same call, so here it is `already_ran` either way.
 */
async function resubmit(
  client: Client,
  call: Call,
  approval: Approval,
  limits: () => Limits,
): Promise<Answer> {
  const { id } = approval
  if (ranAs(approval, call)) throw alreadyRan(id, approval.outcome)
  const answer = await client.evaluate(call, { ...limits(), approvalId: id })
  if (answer.status === 'run' || answer.approvalId === id) return answer
  // Another process can have claimed it since it was read.
  const latest = await client.approval(id, { timeoutMs: limits().timeoutMs })
  if (!ranAs(latest, call)) return answer
  await withdraw(client, answer.approvalId)
  throw alreadyRan(id, latest.outcome)
}

function ranAs({ claimed_at, tool_name, args_hash }: Approval, call: Call): boolean {
  if (!claimed_at || tool_name !== call.toolName) return false
  const text = typeof call.arguments === 'string' ? call.arguments : JSON.stringify(call.arguments)
  return args_hash === sha256(normalize(parseJson(text || '{}')))
}

/** Best effort: a hold that stays open runs nothing by itself, and the caller has its own error to raise. */
export async function withdraw(client: Client, approvalId: string): Promise<void> {
  await client.cancel(approvalId, CLEANUP_LIMITS).catch(() => {})
}

/** Tells the log, as far as it can be reached, that a call which was let through never started. */
async function reportNotStarted(client: Client, id: string): Promise<void> {
  const summary = 'Not run: the caller gave up before the tool started'
  await client.report(id, { status: 'failed', summary }, CLEANUP_LIMITS).catch(() => {})
}
