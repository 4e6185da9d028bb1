- call: { tool_name: db.write, arguments: { connection: staging, table: carts } }
  expect: allow
- call: { tool_name: db.read, arguments: { connection: prod } }
  expect: audit
- call: { tool_name: db.write, arguments: { connection: prod, table: carts } }
  expect: pending_approval
  rule: hold prod db writes
- name: a list of connections is unclear, so it falls to the default
  call: { tool_name: db.write, arguments: { connection: [dev, prod] } }
  expect: deny
- call: { tool_name: db.migrate, arguments: { connection: prod } }
  expect: pending_approval
  rule: production migrations
- call: { tool_name: db.drop, arguments: { connection: prod } }
  expect: deny
