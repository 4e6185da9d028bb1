- call: { tool_name: Read, target: src/app.ts, arguments: { file_path: /shop/src/app.ts } }
  expect: allow
- call: { tool_name: Read, target: .env.example, arguments: { file_path: /shop/.env.example } }
  expect: allow
- name: a link to a secret file is denied
  call: { tool_name: Read, target: /home/dev/.ssh/config, arguments: { file_path: /shop/notes.txt } }
  expect: deny
- call: { tool_name: Edit, target: src/app.ts, arguments: { file_path: /shop/src/app.ts } }
  expect: allow
- call: { tool_name: Write, target: .env.local, arguments: { file_path: /shop/.env.local } }
  expect: deny
- name: a write through a link that leaves the project waits
  call: { tool_name: Write, target: /etc/hosts, arguments: { file_path: /shop/hosts } }
  expect: pending_approval
- call:
    { tool_name: Write, target: .git/hooks/pre-commit, arguments: { file_path: /shop/.git/hooks/pre-commit } }
  expect: pending_approval
  rule: settings that run code
- call: { tool_name: Bash, arguments: { command: git status && git log --oneline | head -5 } }
  expect: allow
- call: { tool_name: Bash, arguments: { command: cat .env } }
  expect: deny
- call: { tool_name: Bash, arguments: { command: echo done > src/app.ts } }
  expect: pending_approval
- call: { tool_name: Bash, arguments: { command: sudo git push -uf origin main } }
  expect: deny
- name: a flag that comes from a variable waits
  call: { tool_name: Bash, arguments: { command: git push $FLAGS } }
  expect: pending_approval
  rule: no force push
- call: { tool_name: WebFetch, arguments: { url: "https://example.com" } }
  expect: pending_approval
