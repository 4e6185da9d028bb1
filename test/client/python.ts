// The Python interpreters that tests may use.
import { spawnSync } from 'node:child_process'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

export const PYTHON_PACKAGE = fileURLToPath(new URL('../../python', import.meta.url))

/** One of the environments that `.ci/python install` made, or else `python3` if it has the module. */
export function pythonWith(module, environment = 'openai-agents') {
  const { TEST_PYTHON_ENVS } = process.env
  if (TEST_PYTHON_ENVS) return join(TEST_PYTHON_ENVS, environment, 'bin/python')
  return spawnSync('python3', ['-c', `import httpx, ${module}`]).status === 0 ? 'python3' : undefined
}
