- name: reading is free
  call: { tool_name: ticket.get, arguments: { id: 7 } }
  expect: allow
- name: a small refund runs, and the channel is told
  call: { tool_name: refund.create, arguments: { amount: 20, currency: EUR, customer_id: c1 } }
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
- name: a list of colleagues runs
  call: { tool_name: email.send, arguments: { to: [a@example.com, "Billing <b@example.com>"], cc: [] } }
  expect: audit
- name: one outside address in a list waits
  call: { tool_name: email.send, arguments: { to: [a@example.com, b@example.net] } }
  expect: pending_approval
- name: a password is taken out of a mail
  call: { tool_name: email.send, arguments: { to: a@example.com, body: "postgres://app:FAKEPASS@db/prod" } }
  expect: sanitize
- name: two refunds a day for each customer
  sequence:
    - call: &again { tool_name: refund.create, arguments: { amount: 5, currency: USD, customer_id: c1 } }
      times: 2
      expect: notify
    - { call: *again, expect: pending_approval, rule: small refunds }
    - { after: 1d, call: *again, expect: notify }
- name: 500 a day in all
  sequence:
    - {
        call: { tool_name: refund.create, arguments: { amount: 49, currency: USD, customer_id: c1 } },
        times: 2,
        expect: notify,
      }
    - {
        call: { tool_name: refund.create, arguments: { amount: 49, currency: USD, customer_id: c2 } },
        times: 2,
        expect: notify,
      }
    - {
        call: { tool_name: refund.create, arguments: { amount: 49, currency: USD, customer_id: c3 } },
        times: 2,
        expect: notify,
      }
    - {
        call: { tool_name: refund.create, arguments: { amount: 49, currency: USD, customer_id: c4 } },
        times: 2,
        expect: notify,
      }
    - {
        call: { tool_name: refund.create, arguments: { amount: 49, currency: USD, customer_id: c5 } },
        times: 2,
        expect: notify,
      }
    - {
        call: { tool_name: refund.create, arguments: { amount: 10.01, currency: USD, customer_id: c6 } },
        expect: pending_approval,
      }
    - {
        call: { tool_name: refund.create, arguments: { amount: 10, currency: USD, customer_id: c6 } },
        expect: notify,
      }
- name: other tools that get something wait
  sequence:
    - { call: { tool_name: secrets.get, arguments: { name: db } }, expect: pending_approval }
    - { call: { tool_name: http.get, arguments: { url: "https://example.net" } }, expect: pending_approval }
- name: a name without a dot meets the same rules
  call: { tool_name: refund_create, arguments: { amount: 5001, currency: EUR } }
  expect: deny
- name: a blind copy in another case waits
  call: { tool_name: email_send, arguments: { to: billing@example.com, Bcc: x@example.net } }
  expect: pending_approval
