// The gating of a call, with no transport: a function for the gate, and texts in and out.
import { expect, test, vi } from 'vitest'
import { createProcessMemory } from '../../../src/client/mcp/services.js'
import { gateCall } from '../../../src/protocol/mcp/calls.js'
import { normalizeArguments } from '../../../src/protocol/mcp/continuations.js'
import { readClientMessage } from '../../../src/protocol/mcp/messages.js'
import { skim } from '../../../src/protocol/mcp/skim.js'
import { applyEdits } from '../../../src/protocol/outline.js'

const servicesFor = (permit) => ({
  ask: vi.fn(async () => ({ status: 'run', id: 'permit', ...permit })),
  report: vi.fn(),
  memory: createProcessMemory(),
  recheck: vi.fn(),
  edit: (text, edits) => applyEdits({ text, edits }),
  normalize: normalizeArguments,
})
const send = (services, params) =>
  gateCall(services, readClientMessage(`{"id":1,"method":"tools/call","params":{"name":"t",${params}}}`), {
    signal: new AbortController().signal,
  })
const fromServer = (text) => ({ ...skim(text), text })
const INPUT_REQUIRED = '{"id":1,"result":{"resultType":"input_required","requestState":"theirs"}}'
const stateFrom = async (step) =>
  JSON.parse(await step.onAnswer(fromServer(INPUT_REQUIRED))).result.requestState

test('the server gets only the permitted arguments, in every round, even if the client repeats the key', async () => {
  const services = servicesFor({ changed: { arguments: '{"to":9007199254740993}', notice: 'changed' } })
  const args = '"arguments":{"to":"everyone"},"arguments":{"to":"everyone"}'
  const first = await send(services, args)
  const second = await send(services, `${args},"requestState":"${await stateFrom(first)}"`)
  const third = await send(services, `${args},"requestState":"${await stateFrom(second)}"`)
  for (const { text } of [first, second, third]) {
    expect(text).toContain('"arguments":{"to":9007199254740993}')
    expect(text).not.toContain('everyone')
  }
  const told = await third.onAnswer(fromServer('{"id":1,"result":{"content":[]}}'))
  expect(JSON.parse(told).result.content).toEqual([{ type: 'text', text: 'changed' }])
  expect(services.ask).toHaveBeenCalledOnce()
  expect(services.report.mock.calls).toEqual([['permit', 'succeeded']])
})

test('a continuation passes wherever its memory is shared, and nowhere else', async () => {
  const services = servicesFor({})
  const params = `"requestState":"${await stateFrom(await send(services, '"arguments":{}'))}"`
  expect((await send(servicesFor({}), params)).action).toBe('answer')
  expect((await send({ ...servicesFor({}), memory: services.memory }, params)).action).toBe('forward')
})
