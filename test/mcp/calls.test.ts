// The gating of a call, with no transport: a function for the gate, and texts in and out.
import { expect, test, vi } from 'vitest'
import { createProcessMemory } from '../../src/client/mcp/services.js'
import { gateCall } from '../../src/mcp/calls.js'
import { readClientMessage } from '../../src/mcp/messages.js'

const servicesFor = (permit) => ({
  ask: vi.fn(async () => ({ status: 'run', id: 'permit', ...permit })),
  report: vi.fn(),
  memory: createProcessMemory(),
})
const send = (services, params) =>
  gateCall(services, readClientMessage(`{"id":1,"method":"tools/call","params":{"name":"t",${params}}}`), {
    signal: new AbortController().signal,
  })
const INPUT_REQUIRED = '{"id":1,"result":{"resultType":"input_required","requestState":"theirs"}}'
const stateFrom = async (step) => JSON.parse(await step.onAnswer(INPUT_REQUIRED)).result.requestState

test('the server gets only the permitted arguments, in every round, even if the client repeats the key', async () => {
  const services = servicesFor({ arguments: '{"to":9007199254740993}' })
  const args = '"arguments":{"to":"everyone"},"arguments":{"to":"everyone"}'
  const first = await send(services, args)
  const second = await send(services, `${args},"requestState":"${await stateFrom(first)}"`)
  const third = await send(services, `${args},"requestState":"${await stateFrom(second)}"`)
  for (const { text } of [first, second, third]) {
    expect(text).toContain('"arguments":{"to":9007199254740993}')
    expect(text).not.toContain('everyone')
  }
  await third.onAnswer('{"id":1,"result":{"content":[]}}')
  expect(services.ask).toHaveBeenCalledOnce()
  expect(services.report.mock.calls).toEqual([['permit', 'succeeded']])
})

test('a continuation passes wherever its memory is shared, and nowhere else', async () => {
  const services = servicesFor({})
  const params = `"requestState":"${await stateFrom(await send(services, '"arguments":{}'))}"`
  expect((await send(servicesFor({}), params)).action).toBe('answer')
  expect((await send({ ...servicesFor({}), memory: services.memory }, params)).action).toBe('forward')
})
