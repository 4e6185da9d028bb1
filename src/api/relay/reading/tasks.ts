// The relay's reading, on whichever thread suits the size of its input.

import type { Agent } from '../../../core/workspaces/keyring.js'
import { type Load, threaded } from '../../../platform/threads/pool.js'
import * as reply from './reply.js'
import * as request from './request.js'

/** These tasks only parse, in linear time, so 64 KiB of their input costs what 4 KiB of a call can. */
const CHEAPER_BY = 16

function cheap<Input, Output>(
  run: (input: Input, load: Load) => Promise<Output>,
): (input: Input, agent: Agent, length: number) => Promise<Output> {
  return (input, { workspaceId, tokenHash }, length) =>
    run(input, { owner: workspaceId, key: tokenHash, size: length / CHEAPER_BY })
}

export const readRequest = cheap(threaded('readRequest', request.readRequest))
export const readFrame = cheap(threaded('readFrame', reply.readFrame))
export const readStream = cheap(threaded('readStream', reply.readStream))
export const readBody = cheap(threaded('readBody', reply.readBody))
export const rewrite = cheap(threaded('rewrite', reply.rewrite))

export const lengthOf = ({ parts }: reply.ModelReply): number =>
  parts.reduce((sum, part) => sum + part.length, 0)
