// The first card that a newcomer sees, from `serve` or from `demo`, comes from this policy and this call.
export const FIRST_POLICY = `name: first
rules:
  - label: hold prod db writes
    tool_name_glob: db.write
    args_match: {clauses: [{path: $.connection, op: eq, value: prod}]}
    verdict: pending_approval
    risk: high
    reversibility: compensable
    compensation: Reverse the refund with a new ledger entry
    target: $.table
`

export const FIRST_CALL = {
  tool_name: 'db.write',
  arguments: { connection: 'prod', table: 'refunds', row: { order: 1042, amount: 40, currency: 'EUR' } },
  reason: 'Order 1042 was charged twice.',
}
