import { join } from 'node:path'
import { type Host, optionalText, parseCommonEvent } from '../host.js'
import { fileTool, listTool, searchTool, shellTool } from '../tools.js'

export const gemini: Host = {
  title: 'Gemini CLI',
  tools: {
    run_shell_command: shellTool('description', 'dir_path'),
    read_file: fileTool('read', 'file_path'),
    write_file: fileTool('write', 'file_path', 'content'),
    replace: fileTool('edit nearby', 'file_path', 'instruction old_string new_string'),
    list_directory: listTool('dir_path', 'ignore file_filtering_options'),
    glob: listTool('dir_path', 'respect_git_ignore respect_gemini_ignore'),
    grep_search: searchTool('dir_path', 'include_pattern', 'exclude_pattern'),
  },
  parse: (event, environment) => ({
    ...parseCommonEvent(event, 'BeforeTool'),
    projectDir: optionalText(environment.GEMINI_PROJECT_DIR),
  }),
  render(answer) {
    if (answer.permission === 'deny') return { decision: 'deny', reason: answer.reason }
    // No answer skips Gemini CLI's own prompt, and none has a place for a note to the model.
    const { changed } = answer
    return changed
      ? {
          hookSpecificOutput: { hookEventName: 'BeforeTool', tool_input: changed.input },
          systemMessage: changed.notice,
        }
      : {}
  },
  settings: ({ command, timeoutSeconds }) => ({
    hooks: {
      BeforeTool: [
        {
          matcher: '*',
          hooks: [{ name: 'holdpoint', type: 'command', command, timeout: timeoutSeconds * 1000 }],
        },
      ],
    },
  }),
  userFile: (home, { GEMINI_CLI_HOME }) => join(GEMINI_CLI_HOME || home, '.gemini', 'settings.json'),
  managedFile: {
    linux: '/etc/gemini-cli/settings.json',
    darwin: '/Library/Application Support/GeminiCli/settings.json',
  },
}
