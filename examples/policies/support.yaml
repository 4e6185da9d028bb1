# yaml-language-server: $schema=../../policy.schema.json
# A support agent: small refunds run within a budget, large ones wait, and so does mail that leaves the company.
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
    limit:
      - { sum: $.amount, max: 500, per: 1d }
      - { calls: 2, per: 1d, by: $.customer_id }
    verdict: notify
    reversibility: compensable
    redact: [$.card_number]

  - label: other refunds
    tool_name_glob: refund.create
    verdict: pending_approval
    risk: high
    reversibility: compensable
    compensation: Charge the customer again, with their consent
    target: $.order_id

  - label: no secrets in mail
    tool_name_glob: email.send
    verdict: sanitize
    sanitize:
      presets:
        [
          aws_access_key,
          aws_secret_key,
          openai_key,
          anthropic_key,
          bearer_token,
          github_token,
          slack_token,
          stripe_key,
          private_key,
          jwt,
          url_password,
          credit_card,
          ssn_us,
        ]

  - label: internal email
    tool_name_glob: email.send
    args_match:
      clauses:
        - { path: "$.to[*]", for: all, op: email_domain, value: [example.com] }
        - { path: "$.cc[*]", for: all, optional: true, op: email_domain, value: [example.com] }
        - { path: "$.bcc[*]", for: all, optional: true, op: email_domain, value: [example.com] }
    verdict: audit

  - label: outside email
    tool_name_glob: email.send
    verdict: pending_approval
    risk: medium
    reversibility: irreversible
    target: $.to
    review: { approvers: [members], expires_in: 4h, remind_after: 30m }
