// What a worker thread runs.
import { Refusal } from '../../protocol/errors.js'

export interface Request {
  module: string
  name: string
  input: unknown
}

/** An error loses its class between threads, so a refusal travels as data. */
export type Reply = { output: unknown } | { refusal: Pick<Refusal, 'code' | 'message'> }

export default async function runTask({ module, name, input }: Request): Promise<Reply> {
  const tasks: Record<string, ((input: unknown) => unknown) | undefined> = await import(module)
  const task = tasks[name]
  if (!task) throw new Error(`${module} does not export ${name}`)
  try {
    return { output: await task(input) }
  } catch (error) {
    if (error instanceof Refusal) return { refusal: { code: error.code, message: error.message } }
    throw error
  }
}
