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
        - {
            path: $.path,
            op: regex,
            value: '(?i)(\.env(rc|\.[^/]*)?|\.pem|(^|/)(\.ssh|\.aws|id_(rsa|ecdsa|ed25519)))(/|$)',
          }
        - { path: $.path, op: regex, value: '\.env\.(example|sample|template)$', not: true }
    verdict: deny

  - label: files in the project
    tool_name_glob: file.*
    args_match:
      clauses:
        - { path: $.path, op: path_within, value: [src, test, docs] }
    verdict: allow
    reversibility: reversible

  # No such list is complete. What it misses meets the next rule, and is held.
  - label: no force push
    tool_name_glob: shell.exec
    args_match:
      clauses:
        - {
            path: $.command,
            op: runs_any,
            value: [git push --force, git push -f, git push --force-with-lease, git push --mirror],
          }
    verdict: deny
    if_unclear: pending_approval

  - label: no force push by refspec
    tool_name_glob: shell.exec
    args_match:
      clauses:
        - { path: $.command, op: runs_any, value: [git push] }
        - { path: $.command, op: regex, value: 'push\s[^;&|\n]*\s\+\w' }
    verdict: deny
    if_unclear: pending_approval

  - label: git push
    tool_name_glob: shell.exec
    args_match:
      clauses:
        - { path: $.command, op: runs_any, value: [git push] }
    verdict: pending_approval
    risk: high
    reversibility: compensable
    compensation: Revert the commits

  - label: commands that only look
    tool_name_glob: shell.exec
    args_match:
      clauses:
        - { path: $.command, op: runs_only, value: [pwd, ls, git status, git diff, git log] }
        # With these flags, git writes a file or reads one that it does not track.
        - { path: $.command, op: runs_any, value: [git --output, git --no-index], not: true }
    verdict: allow
