# yaml-language-server: $schema=../../policy.schema.json
# Claude Code, through `holdpoint hook`. For a tool that names a file, the hook sends that file as `target`, with
# symbolic links resolved: relative inside the project, and absolute outside it.
name: claude-code
default_verdict: pending_approval
rules:
  - label: no secret files
    tool_name_glob: &files [Read, Grep, Write, Edit, MultiEdit, NotebookEdit]
    args_match:
      clauses:
        - field: target
          op: regex
          value: &secret '(?i)(\.env(rc|\.[^/]*)?|\.pem|(^|/)(\.ssh|\.aws|\.netrc|\.npmrc|id_(rsa|ecdsa|ed25519)))(/|$)'
        - { field: target, op: regex, value: &template '\.env\.(example|sample|template)$', not: true }
    verdict: deny

  # A secret file may itself be a link to a file with a harmless name.
  - label: no secret files by name
    tool_name_glob: *files
    args_match:
      clauses:
        - { path: $.file_path, op: regex, value: *secret }
        - { path: $.file_path, op: regex, value: *template, not: true }
    verdict: deny

  - label: reading
    tool_name_glob: [Read, Grep, Glob, LS, TodoWrite]
    verdict: allow

  # An edit here changes what git or Claude Code runs next.
  - label: settings that run code
    tool_name_glob: &edits [Write, Edit, MultiEdit, NotebookEdit]
    args_match:
      clauses:
        - { field: target, op: regex, value: '(?i)(^|/)(\.git|\.claude|\.mcp\.json)(/|$)' }
    verdict: pending_approval
    risk: high

  - label: edits in the project
    tool_name_glob: *edits
    args_match:
      clauses:
        - { field: target, op: path_within, value: [.] }
    verdict: allow
    reversibility: reversible

  # No such list is complete. A push that it misses is not among the looking commands, and is held.
  - label: no force push
    tool_name_glob: Bash
    args_match:
      clauses:
        - {
            path: $.command,
            op: runs_any,
            value: [git push --force, git push -f, git push --force-with-lease, git push --mirror],
          }
    verdict: deny
    if_unclear: pending_approval

  # This catches a secret file by its name, but not through a glob or `grep -r`. If that matters, take these
  # programs off the list of looking commands.
  - label: no printing of secret files
    tool_name_glob: Bash
    args_match:
      clauses:
        - { path: $.command, op: runs_any, value: [cat, head, tail, grep] }
        - path: $.command
          op: regex
          value: '\.(env(rc|\.(local|dev|development|prod|production|staging|test))*|pem|netrc|npmrc)($|[^\w.])|\.(ssh|aws)/'
    verdict: deny
    if_unclear: pending_approval

  - label: commands that only look
    tool_name_glob: Bash
    args_match:
      clauses:
        - path: $.command
          op: runs_only
          value:
            [
              pwd,
              ls,
              cat,
              head,
              tail,
              grep,
              wc,
              echo,
              which,
              git status,
              git diff,
              git log,
              git show,
              git blame,
            ]
        # With these flags, git writes a file or reads one that it does not track.
        - { path: $.command, op: runs_any, value: [git --output, git --no-index], not: true }
    verdict: allow
