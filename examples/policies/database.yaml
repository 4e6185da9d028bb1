# yaml-language-server: $schema=../../policy.schema.json
# Database operations: free outside production, one reviewer for a write, two for a migration.
name: database
default_verdict: deny
rules:
  - label: outside production
    tool_name_glob: db.*
    args_match:
      clauses:
        - { path: $.connection, op: in, value: [dev, staging] }
    verdict: allow

  - label: nothing is dropped in production
    tool_name_glob: [db.read, db.write]
    args_match:
      clauses:
        - { path: $.sql, op: sql_any, value: [drop, truncate] }
    verdict: deny
    if_unclear: pending_approval

  # A view or an operator can hide a write, so give the db.read tool a read-only database role too.
  - label: production reads
    tool_name_glob: db.read
    args_match:
      clauses:
        - { path: $.sql, op: sql_only, value: [select] }
    verdict: audit
    limit: { calls: 500, per: 1h }

  - label: reads that may do more
    tool_name_glob: db.read
    verdict: pending_approval
    risk: high

  - label: hold prod db writes
    tool_name_glob: db.write
    args_match:
      clauses:
        - { path: $.connection, op: eq, value: prod }
    verdict: pending_approval
    risk: high
    reversibility: compensable
    compensation: Restore the rows from the nightly snapshot
    target: $.table

  - label: production migrations
    tool_name_glob: db.migrate
    verdict: pending_approval
    risk: critical
    reversibility: irreversible
    review:
      approvers: [S0DBA] # your DBA user group's id
      min_approvals: 2
      expires_in: 4h
      escalate: { after: 1h, approvers: [admins] }
