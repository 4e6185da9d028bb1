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

  # The db.read tool must itself be read-only, for example through a read-only database role.
  - label: production reads
    tool_name_glob: db.read
    verdict: audit
    limit: { calls: 500, per: 1h }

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
