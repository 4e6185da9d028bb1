// The target of a Claude Code tool call: the file that it would really touch.
import { readlinkSync, realpathSync } from 'node:fs'
import { homedir } from 'node:os'
import { basename, dirname, isAbsolute, join, relative, sep } from 'node:path'

/** The argument in which each of Claude Code's own tools names a file or a directory. */
const PATH_ARGUMENT = new Map([
  ['Read', 'file_path'],
  ['Write', 'file_path'],
  ['Edit', 'file_path'],
  ['MultiEdit', 'file_path'],
  ['NotebookEdit', 'notebook_path'],
  ['Glob', 'path'],
  ['Grep', 'path'],
  ['LS', 'path'],
])

/**
 * For a tool that names a file: its real path, relative to the project if it lies inside. For any other
 * tool: the working directory, because the same command does different things in different places.
 */
export function targetOf(
  toolName: string,
  input: Record<string, unknown>,
  { cwd, projectDir }: { cwd: string | undefined; projectDir: string | undefined },
): string | undefined {
  const argument = PATH_ARGUMENT.get(toolName)
  const named = argument === 'path' ? (input.path ?? '.') : argument && input[argument]
  if (!argument) return cwd
  if (typeof named !== 'string' || cwd === undefined) return undefined
  const path = named.trim().replace(/^~(?=\/|$)/, homedir)
  const real = realPath(from(cwd, path))
  const inProject = relative(realPath(projectDir || cwd), real)
  return inProject.split(sep)[0] === '..' || isAbsolute(inProject) ? real : inProject || '.'
}

/** Unlike `resolve`, this keeps `..`, which after a link leads to the parent of the link's destination. */
function from(directory: string, path: string): string {
  return isAbsolute(path) ? path : `${directory}${sep}${path}`
}

/** Also follows the links on the way to a file that does not exist yet, and a link that points at one. */
function realPath(path: string): string {
  try {
    return realpathSync.native(path)
  } catch (error) {
    if (!['ENOENT', 'ENOTDIR'].includes((error as NodeJS.ErrnoException).code ?? '')) throw error
  }
  const parent = realPath(dirname(path))
  const entry = join(parent, basename(path))
  const destination = destinationOf(entry)
  return destination === undefined ? entry : realPath(from(dirname(entry), destination))
}

function destinationOf(link: string): string | undefined {
  try {
    return readlinkSync(link)
  } catch {
    return undefined
  }
}
