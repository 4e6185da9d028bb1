import { join } from 'node:path'
import { type Host, optionalText, parseCommonEvent } from '../host.js'
import { fileTool, listTool, searchTool, shellTool } from '../tools.js'

/** The events that follow a tool, and the outcome that each means. */
const OUTCOMES = new Map<unknown, 'succeeded' | 'failed'>([
  ['PostToolUse', 'succeeded'],
  ['PostToolUseFailure', 'failed'],
])
const REPORT_TIMEOUT_SECONDS = 30

export const claudeCode: Host = {
  title: 'Claude Code',
  tools: {
    Bash: shellTool('description'),
    Monitor: shellTool('description'),
    Read: fileTool('read', 'file_path', 'pages'),
    Write: fileTool('write', 'file_path', 'content'),
    Edit: fileTool('write', 'file_path', 'old_string new_string'),
    MultiEdit: fileTool('write', 'file_path', 'edits'),
    NotebookEdit: fileTool('write', 'notebook_path', 'new_source cell_id cell_type edit_mode'),
    Glob: listTool('path'),
    LS: listTool('path', 'ignore'),
    Grep: searchTool('path', 'glob'),
  },
  parse: (event, environment) => ({
    ...parseCommonEvent(event, 'PreToolUse'),
    projectDir: optionalText(environment.CLAUDE_PROJECT_DIR),
  }),
  parseOutcome(event) {
    const status = OUTCOMES.get(event.hook_event_name)
    return (
      status && { status, sessionId: optionalText(event.session_id), callId: optionalText(event.tool_use_id) }
    )
  },
  render(answer) {
    const { permission, reason } = answer
    const changed = permission === 'deny' ? undefined : answer.changed
    const isExplicit = permission === 'deny' || permission === 'allow'
    if (!isExplicit && !changed) return {}
    return {
      hookSpecificOutput: {
        hookEventName: 'PreToolUse',
        ...(isExplicit && { permissionDecision: permission, permissionDecisionReason: reason }),
        ...(changed && { updatedInput: changed.input, additionalContext: changed.notice }),
      },
    }
  },
  settings({ command, timeoutSeconds }) {
    const forEveryTool = (handler: object): object[] => [
      { matcher: '*', hooks: [{ type: 'command', command, ...handler }] },
    ]
    const after = [...OUTCOMES.keys()].map((event) => [
      event,
      forEveryTool({ timeout: REPORT_TIMEOUT_SECONDS }),
    ])
    return {
      hooks: {
        PreToolUse: forEveryTool({ timeout: timeoutSeconds, onFailure: 'block' }),
        ...Object.fromEntries(after),
      },
    }
  },
  userFile: (home, { CLAUDE_CONFIG_DIR }) =>
    join(CLAUDE_CONFIG_DIR || join(home, '.claude'), 'settings.json'),
  managedFile: {
    linux: '/etc/claude-code/managed-settings.json',
    darwin: '/Library/Application Support/ClaudeCode/managed-settings.json',
  },
}
