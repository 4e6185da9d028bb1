import type { Host } from '../host.js'

/** By the name that follows `holdpoint hook`. Each is loaded when it is needed, because a hook starts for every call. */
export const HOSTS = {
  'claude-code': async () => (await import('./claude-code.js')).claudeCode,
  codex: async () => (await import('./codex.js')).codex,
  gemini: async () => (await import('./gemini.js')).gemini,
  copilot: async () => (await import('./copilot.js')).copilot,
  cursor: async () => (await import('./cursor.js')).cursor,
  opencode: async () => (await import('./opencode.js')).opencode,
} satisfies Record<string, () => Promise<Host>>

export type HostName = keyof typeof HOSTS
