# yaml-language-server: $schema=../../policy.schema.json
# A coding agent: it reads and edits its own project freely, and asks before anything else.
name: coding
default_verdict: pending_approval
quarantined_skills: ["community.*"]
rules:
  - label: no secret files
    tool_name_glob: file.*
    args_match:
      clauses:
        - { path: $.path, op: regex, value: '(?i)(^|/)(\.env|\.ssh|id_rsa)' }
    verdict: deny

  - label: files in the project
    tool_name_glob: file.*
    args_match:
      clauses:
        - { path: $.path, op: regex, value: '^(src|test|docs)/[\w./-]+$' }
        - { path: $.path, op: contains, value: "..", not: true }
    verdict: allow
    reversibility: reversible

  - label: no force push
    tool_name_glob: shell.exec
    args_match:
      clauses:
        - { path: $.command, op: regex, value: 'git\s+push\b.*\s(--force|-f\b|\+)' }
    verdict: deny

  - label: git push
    tool_name_glob: shell.exec
    args_match:
      clauses:
        - { path: $.command, op: regex, value: 'git\s+push\b' }
    verdict: pending_approval
    risk: high
    reversibility: compensable
    compensation: Revert the commits

  - label: commands that only look
    tool_name_glob: shell.exec
    args_match:
      clauses:
        - { path: $.command, op: regex, value: '^(pwd|git (status|diff|log)|ls( [\w./-]+)*)$' }
    verdict: allow
