# yaml-language-server: $schema=../../policy.schema.json
# A support agent: small refunds run within a budget, large ones wait, and so does mail that leaves the company.
# Each tool is named in both spellings, because OpenAI and Anthropic allow no dot in a name.
name: support
default_verdict: pending_approval
rules:
  - label: read tickets and orders
    tool_name_glob: [ticket.get, ticket_get, order.get, order_get]
    verdict: allow

  - label: no refunds over 5000
    tool_name_glob: &refund [refund.create, refund_create]
    args_match:
      clauses:
        - { path: $.amount, op: gt, value: 5000, required: true }
    verdict: deny

  - label: small refunds
    tool_name_glob: *refund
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
    tool_name_glob: *refund
    verdict: pending_approval
    risk: high
    reversibility: compensable
    compensation: Charge the customer again, with their consent
    target: $.order_id
    summary: "Refund {$.amount} {$.currency} on order {$.order_id}"

  - label: no secrets in mail
    tool_name_glob: &mail [email.send, email_send]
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
          gitlab_token,
          npm_token,
          google_key,
          huggingface_token,
          private_key,
          jwt,
          url_password,
          secret_assignment,
          credit_card,
          ssn_us,
        ]

  # Put your company's domain in place of example.com.
  - label: internal email
    tool_name_glob: *mail
    args_match:
      clauses:
        - { path: "$.to[*]", for: all, op: email_domain, value: [example.com] }
        - { path: "$.cc[*]", for: all, optional: true, op: email_domain, value: [example.com] }
        - { path: "$.bcc[*]", for: all, optional: true, op: email_domain, value: [example.com] }
    verdict: audit

  - label: outside email
    tool_name_glob: *mail
    verdict: pending_approval
    risk: medium
    reversibility: irreversible
    target: $.to
    summary: "Send mail outside the company: {$.subject}"
    review: { expires_in: 4h, remind_after: 30m }
