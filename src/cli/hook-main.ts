// `holdpoint hook`, alone. It starts for every tool call, so the build replaces this file with a bundle of all it loads.
import { register } from './agents/hook.js'
import { runProgram } from './program.js'

await runProgram({ commands: { hook: async () => ({ register }) }, footer: '' })
