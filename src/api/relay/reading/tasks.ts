// The relay's reading, on whichever thread suits the size of its input.

import type { Agent } from '../../../core/workspaces/keyring.js'
import { threaded } from '../../../platform/threads/pool.js'
import * as reply from './reply.js'
import * as request from './request.js'

/** These tasks only parse, in linear time, so 64 KiB of their input costs what 4 KiB of a call can. */
const CHEAPER_BY = 16

function task<Input, Output>(
  file: string,
  run: (input: Input) => Output,
): (input: Input, agent: Agent, length: number) => Promise<Output> {
  const onAnyThread = threaded<Input, Output>(`relay/reading/${file}.js`, run)
  return (input, agent, length) => onAnyThread(input, { owner: agent.tokenHash, size: length / CHEAPER_BY })
}

export const readRequest = task('request', request.readRequest)
export const readFrame = task('reply', reply.readFrame)
export const readStream = task('reply', reply.readStream)
export const readBody = task('reply', reply.readBody)
export const rewrite = task('reply', reply.rewrite)

export const lengthOf = ({ parts }: reply.ModelReply): number =>
  parts.reduce((sum, part) => sum + part.length, 0)
