# yaml-language-server: $schema=../../policy.schema.json
# Claude Code, Codex, Gemini CLI, Copilot CLI, Cursor and opencode, through `holdpoint hook`.
#
# The hook sends each call's effects: the files that it reads and writes, relative inside the project and absolute
# outside, and the commands that it runs whose effects are not known. Looking and editing inside the project run. The
# person whose agent it is approves the project's own commands, once a session each. All else waits for an admin.
name: coding-agents
default_verdict: pending_approval
rules:
  # Each call of a sub-agent meets this policy too.
  - label: planning and delegating
    tool_name_glob: [
        # Claude Code and Cursor
        Agent,
        Task,
        Skill,
        ToolSearch,
        TodoWrite,
        TaskCreate,
        TaskGet,
        TaskList,
        TaskUpdate,
        TaskOutput,
        TaskStop,
        BashOutput,
        KillShell,
        AskUserQuestion,
        EnterPlanMode,
        ExitPlanMode,
        EnterWorktree,
        ListAgents,
        SendMessage,
        SubagentHandback,
        ReportFindings,
        ScheduleWakeup,
        # Codex
        update_plan,
        request_user_input,
        spawn_agent,
        send_input,
        wait_agent,
        resume_agent,
        close_agent,
        list_agent_models,
        create_goal,
        get_goal,
        update_goal,
        # Gemini CLI
        write_todos,
        update_topic,
        ask_user,
        enter_plan_mode,
        exit_plan_mode,
        invoke_agent,
        activate_skill,
        list_background_processes,
        read_background_output,
        # Copilot CLI and opencode
        task,
        skill,
        todowrite,
        todoread,
        question,
        report_intent,
        update_todo,
        read_agent,
        write_agent,
        list_agents,
        read_bash,
        list_bash,
        stop_bash,
      ]
    verdict: allow

  # No entry is empty, so this holds only a call without effects, for which `required` makes the clause unclear.
  - label: calls that the hook could not read
    tool_name_glob: &tools [
        # Claude Code, Codex and Cursor
        Bash,
        Monitor,
        Shell,
        Read,
        Write,
        Edit,
        MultiEdit,
        NotebookEdit,
        Delete,
        Glob,
        Grep,
        LS,
        apply_patch,
        view_image,
        # Gemini CLI
        run_shell_command,
        read_file,
        write_file,
        replace,
        list_directory,
        grep_search,
        # Copilot CLI and opencode
        bash,
        view,
        read,
        create,
        write,
        edit,
        glob,
        grep,
        rg,
        list,
      ]
    args_match:
      clauses:
        - { field: runs, for: any, op: eq, value: "", required: true }
    verdict: pending_approval
    risk: high

  # No such list is complete. A command that it misses is still held, by the rule for the project's commands.
  - label: destructive commands
    tool_name_glob: *tools
    args_match:
      clauses:
        - field: runs
          for: any
          op: runs_any
          value:
            [
              rm -r,
              rm -R,
              rm --recursive,
              rimraf,
              find -delete,
              find rm,
              xargs rm,
              rsync --delete,
              shred,
              truncate,
              dd,
              mkfs,
              chmod -R,
              chown -R,
              crontab -r,
              shutdown,
              reboot,
              git push --force,
              git push -f,
              git push --force-with-lease,
              git push --mirror,
              git push --delete,
              git push -d,
              git reset --hard,
              git clean,
              git restore,
              git checkout --,
              git checkout .,
              git checkout -f,
              git rm -r,
              git branch -D,
              git stash drop,
              git stash clear,
              git worktree remove --force,
              git filter-branch,
              git filter-repo,
              git reflog expire,
              git update-ref -d,
              docker prune,
              docker volume rm,
              docker down -v,
              docker down --volumes,
              docker-compose down -v,
              kubectl delete,
              kubectl drain,
              helm uninstall,
              terraform destroy,
              tofu destroy,
              pulumi destroy,
              cdk destroy,
              aws rm,
              aws rb,
              gcloud delete,
              az delete,
              gh delete,
              dropdb,
              prisma reset,
            ]
    verdict: pending_approval
    risk: critical
    reversibility: irreversible

  - label: commands that delete data
    tool_name_glob: *tools
    args_match:
      clauses:
        - field: runs
          for: any
          op: regex
          value: '(?i)\b(drop\s+(table|database|schema)|truncate\s+table|delete\s+from|flush(all|db)|db:(drop|reset)|rmtree|mkfs\.\w+|(delete|terminate)-(db|instances|bucket|stack|cluster|table))\b|\bgit\b.* push .*\s[+:]\w'
    verdict: pending_approval
    risk: critical
    reversibility: irreversible

  - label: reading secrets
    tool_name_glob: *tools
    args_match:
      clauses:
        - { field: reads, for: any, op: secret_file }
    verdict: pending_approval
    risk: critical

  - label: changing secrets
    tool_name_glob: *tools
    args_match:
      clauses:
        - { field: writes, for: any, op: secret_file }
    verdict: pending_approval
    risk: high

  - label: commands that may show secrets
    tool_name_glob: *tools
    args_match:
      clauses:
        - field: runs
          for: any
          op: regex
          value: '(?m)(^|[;&|(] ?)(env|set|export( -p)?|declare -[px])( ?[;&|)>]|$)|\bprintenv\b|\bauth (token|print-)|find-generic-password|\$\{?\w*(KEY|TOKEN|SECRET|PASSW|CREDENTIAL)|[\s''"@<=/]\.(env(\.(local|prod\w*))?|netrc|npmrc)([\s''")]|$)|\.(ssh|aws|kube|holdpoint)/'
    verdict: pending_approval
    risk: high

  - label: publishing and remote systems
    tool_name_glob: *tools
    args_match:
      clauses:
        - field: runs
          for: any
          op: runs_any
          value:
            [
              git push,
              gh pr merge,
              gh release,
              gh secret,
              gh workflow run,
              npm publish,
              pnpm publish,
              yarn publish,
              bun publish,
              cargo publish,
              uv publish,
              poetry publish,
              twine upload,
              gem push,
              docker push,
              kubectl,
              helm,
              terraform apply,
              tofu apply,
              pulumi up,
              ansible-playbook,
              aws,
              gcloud,
              az,
              vercel,
              heroku,
              ssh,
              scp,
              sudo,
              doas,
              su,
            ]
    verdict: pending_approval
    risk: high

  - label: production
    tool_name_glob: *tools
    args_match:
      clauses:
        - { field: runs, for: any, op: regex, value: '(?i)^.*(\b|_)(prod|production|deploy)(\b|_)' }
    verdict: pending_approval
    risk: high

  - label: files that decide what runs next
    tool_name_glob: *tools
    args_match:
      clauses:
        - field: writes
          for: any
          op: regex
          value: '(?i)(^|/)((\.git|\.husky|\.githooks|\.vscode|\.idea|\.devcontainer|\.circleci|\.buildkite|\.cargo|\.yarn|node_modules|\.?venv|\.github/(workflows|actions))(/|$)|(package\.json|pyproject\.toml|setup\.py|(gnu)?makefile|justfile|taskfile\.ya?ml|jenkinsfile|\.(gitlab-ci|travis|pre-commit-config)\.ya?ml|(azure|bitbucket)-pipelines\.yml|\.?lefthook\.ya?ml|\.?mise\.toml|\.git(config|modules|attributes)|\.yarnrc(\.yml)?|\.pnpmfile\.cjs|\.(bash|zsh)rc|\.zshenv|\.(bash_|z)?profile)$)'
    verdict: pending_approval
    risk: high

  # Under .claude, the worktrees are copies of the project, and the plans are only notes.
  - label: files that govern the agent
    tool_name_glob: *tools
    args_match:
      clauses:
        - field: writes
          for: any
          op: regex
          value: '(?i)(^|/)((\.codex|\.gemini|\.cursor|\.copilot|\.opencode|\.agents|\.github/(hooks|agents|skills|instructions|copilot))(/|$)|\.claude($|/(settings|hooks|agents|commands|skills|rules|plugins|workflows|output-styles|[^/]*$))|(\.?mcp\.json|opencode\.jsonc?|\.cursorrules|(claude|agents|gemini)(\.\w+)?\.md|copilot-instructions\.md)$)'
    verdict: pending_approval
    risk: high

  - label: writing outside the project
    tool_name_glob: *tools
    args_match:
      clauses:
        - {
            field: writes,
            for: any,
            op: path_within,
            value: [., /home/*/.claude/plans, /Users/*/.claude/plans],
            not: true,
          }
    verdict: pending_approval
    risk: high

  - label: reading outside the project
    tool_name_glob: *tools
    args_match:
      clauses:
        - field: reads
          for: any
          op: path_within
          not: true
          # Claude Code keeps its plans, and each long output of a tool, in the user's home.
          value:
            [
              .,
              /home/*/.claude/plans,
              /Users/*/.claude/plans,
              /home/*/.claude/projects/*/*/tool-results,
              /Users/*/.claude/projects/*/*/tool-results,
            ]
    verdict: pending_approval
    risk: medium

  # A standing approval covers the same commands later in the session, whatever the project's files then hold.
  - label: the project's commands
    tool_name_glob: *tools
    args_match:
      clauses:
        - { field: runs, for: any, op: exists }
    verdict: pending_approval
    risk: medium
    review:
      approvers: [requester, admins, keys, callback]
      channel: requester
      standing: { max: 8h, calls: 1000, same: [runs] }

  - label: looking and editing in the project
    tool_name_glob: *tools
    args_match:
      clauses:
        - { field: runs, for: all, op: exists, not: true }
    verdict: allow
