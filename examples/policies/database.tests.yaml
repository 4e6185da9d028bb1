- call: { tool_name: db.write, arguments: { connection: staging, table: carts } }
  expect: allow
- name: a word in a string is not a statement
  call:
    {
      tool_name: db.read,
      arguments: { connection: prod, sql: "SELECT * FROM alerts WHERE text LIKE '%price drop%'" },
    }
  expect: audit
- name: a function with effects is not a read
  call: { tool_name: db.read, arguments: { connection: prod, sql: SELECT pg_terminate_backend(42) } }
  expect: pending_approval
- name: nor is a write inside WITH
  call:
    {
      tool_name: db.read,
      arguments: { connection: prod, sql: WITH gone AS (DELETE FROM carts RETURNING id) SELECT 1 },
    }
  expect: pending_approval
- call: { tool_name: db.write, arguments: { connection: prod, sql: SELECT 1; DROP TABLE carts } }
  expect: deny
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
- name: a tool that no rule names is denied, also outside production
  call: { tool_name: db.copy, arguments: { connection: dev, to: prod } }
  expect: deny
- name: a second statement without a semicolon is not a read
  call: { tool_name: db_read, arguments: { connection: prod, sql: "SELECT 1\nDELETE FROM invoices" } }
  expect: pending_approval
