- name: reading is free
  call: { tool_name: ticket.get, arguments: { id: 7 } }
  expect: allow
- name: a small refund runs, and the channel is told
  call: { tool_name: refund.create, arguments: { amount: 20, currency: EUR } }
  expect: notify
- name: a larger refund waits
  call: { tool_name: refund.create, arguments: { amount: 50, currency: EUR } }
  expect: pending_approval
  rule: other refunds
- name: a huge refund is denied
  call: { tool_name: refund.create, arguments: { amount: 5001, currency: EUR } }
  expect: deny
- name: an amount in quotes does not slip past the threshold
  call: { tool_name: refund.create, arguments: { amount: "9000", currency: EUR } }
  expect: deny
- name: mail to a colleague runs
  call: { tool_name: email.send, arguments: { to: billing@example.com } }
  expect: audit
- name: a look-alike domain is outside
  call: { tool_name: email.send, arguments: { to: billing@example.com.example.net } }
  expect: pending_approval
  rule: outside email
- name: a blind copy waits
  call: { tool_name: email.send, arguments: { to: billing@example.com, bcc: x@example.net } }
  expect: pending_approval
