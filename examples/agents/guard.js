// A plain function behind the gate, in two runs: the first leaves a held call, the second resumes it.
//   node guard.js
//   node guard.js APPROVAL_ID
import { guard, HoldpointError } from 'holdpoint/client'

const refund = guard('refund', ({ order, amount }, { idempotencyKey }) => {
  console.log(`Refunded ${amount} for order ${order} (idempotency key ${idempotencyKey})`)
})

const args = { order: 1042, amount: 40 }
const approvalId = process.argv[2]

try {
  if (approvalId) await refund(args, { approvalId })
  else {
    const attempt = await refund.attempt(args, { reason: 'The customer was charged twice.' })
    if (attempt.status === 'pending') console.log(`Held. Resume with: node guard.js ${attempt.approvalId}`)
  }
} catch (error) {
  if (!(error instanceof HoldpointError)) throw error
  console.log(`Not run (${error.code}): ${error.message}`)
  process.exitCode = 1
}
