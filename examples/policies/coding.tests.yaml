- call: { tool_name: file.write, arguments: { path: src/app.ts } }
  expect: allow
- name: a path that climbs out waits
  call: { tool_name: file.write, arguments: { path: src/../../etc/hosts } }
  expect: pending_approval
- call: { tool_name: file.read, arguments: { path: src/.env } }
  expect: deny
- call: { tool_name: shell.exec, arguments: { command: git status } }
  expect: allow
- name: a chained command waits
  call: { tool_name: shell.exec, arguments: { command: git status; rm -rf build } }
  expect: pending_approval
- call: { tool_name: shell.exec, arguments: { command: git push origin main } }
  expect: pending_approval
  rule: git push
- call: { tool_name: shell.exec, arguments: { command: git push --force origin main } }
  expect: deny
- name: a community skill waits even to look
  call: { tool_name: shell.exec, skill_name: community.linter, arguments: { command: pwd } }
  expect: pending_approval
- name: a chain of looking commands runs
  call: { tool_name: shell.exec, arguments: { command: pwd && git status 2>&1 } }
  expect: allow
- name: quoted text is not a command
  call: { tool_name: shell.exec, arguments: { command: 'git commit -m "docs: never git push --force here"' } }
  expect: pending_approval
- call: { tool_name: shell.exec, arguments: { command: git -C ../shop push --force origin main } }
  expect: deny
- call: { tool_name: shell.exec, arguments: { command: git push origin +main } }
  expect: deny
- name: a flag that writes a file waits
  call: { tool_name: shell.exec, arguments: { command: git diff --output=src/app.ts } }
  expect: pending_approval
- call: { tool_name: file.write, arguments: { path: "src/app/[...slug]/page.tsx" } }
  expect: allow
- call: { tool_name: file.read, arguments: { path: src/prod.env } }
  expect: deny
- name: a template is no secret
  call: { tool_name: file.read, arguments: { path: .env.example } }
  expect: pending_approval
- call: { tool_name: shell_exec, arguments: { command: git log --oneline -5 } }
  expect: allow
- name: git does not print a file outside the project unseen
  call: { tool_name: shell.exec, arguments: { command: git diff /dev/null ../.env } }
  expect: pending_approval
- name: a file tool that no rule names waits
  call: { tool_name: file.move, arguments: { path: src/a.ts, to: /etc/cron.d/a } }
  expect: pending_approval
