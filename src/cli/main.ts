#!/usr/bin/env node
// The `holdpoint` command.

// To a hook's host, only 2 means "block"; after a crash's 1 it would run the tool. This comes before
// any other module is loaded, so that it covers a broken installation too.
if (process.argv[2] === 'hook') {
  process.on('exit', (code) => {
    if (code !== 0) process.exitCode = 2
  })
}
const { runProgram } = await import('./program.js')

await runProgram({
  commands: {
    init: () => import('./init/init.js'),
    serve: () => import('./serve.js'),
    demo: () => import('./demo.js'),
    approvals: () => import('./approvals.js'),
    standing: () => import('./standing.js'),
    policy: () => import('./policy.js'),
    events: () => import('./events.js'),
    audit: () => import('./audit.js'),
    webhooks: () => import('./webhooks.js'),
    db: () => import('./db.js'),
    keys: () => import('./keys.js'),
    upstreams: () => import('./upstreams.js'),
    secret: () => import('./secret.js'),
    workspaces: () => import('./workspaces.js'),
    manifest: () => import('./manifest.js'),
    doctor: () => import('./doctor.js'),
    mcp: () => import('./mcp.js'),
    hook: () => import('./hook.js'),
  },
  footer: `Commands reach the server at HOLDPOINT_URL with the key in HOLDPOINT_KEY. Beside an embedded
server's data directory, all but mcp and hook find both by themselves.`,
})
