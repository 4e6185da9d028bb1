# yaml-language-server: $schema=../../policy.schema.json
# A support agent: small refunds run, large ones wait, and so does mail that leaves the company.
name: support
default_verdict: pending_approval
rules:
  - label: read tickets and orders
    tool_name_glob: "*.get"
    verdict: allow

  - label: no refunds over 5000
    tool_name_glob: refund.create
    args_match:
      clauses:
        - { path: $.amount, op: gt, value: 5000, required: true }
    verdict: deny

  - label: small refunds
    tool_name_glob: refund.create
    args_match:
      clauses:
        - { path: $.amount, op: gt, value: 0 }
        - { path: $.amount, op: lt, value: 50 }
        - { path: $.currency, op: in, value: [EUR, USD] }
    verdict: notify
    limit: { calls: 20, per: 1h }
    reversibility: compensable
    redact: [$.card_number]

  - label: other refunds
    tool_name_glob: refund.create
    verdict: pending_approval
    risk: high
    reversibility: compensable
    compensation: Charge the customer again, with their consent
    target: $.order_id

  - label: internal email
    tool_name_glob: email.send
    args_match:
      clauses:
        - { path: $.to, op: regex, value: '^[\w.+-]+@example\.com$' }
        - { path: $.cc, op: exists, not: true }
        - { path: $.bcc, op: exists, not: true }
    verdict: audit

  - label: outside email
    tool_name_glob: email.send
    verdict: pending_approval
    risk: medium
    reversibility: irreversible
    target: $.to
    review: { approvers: [members], expires_in: 4h, remind_after: 30m }
