// Runs MCP's conformance suite against a server, directly and then through the gateway. It is not part of CI.
// Usage, after a build: npx tsx test/interop/mcp-conformance.ts COMMAND…, where COMMAND runs the suite.
import { execFile } from 'node:child_process'
import { mkdtempSync, rmSync } from 'node:fs'
import { request } from 'node:http'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { ResourceTemplate } from '@modelcontextprotocol/sdk/server/mcp.js'
import * as types from '@modelcontextprotocol/sdk/types.js'
import { z } from 'zod'
import { FIREWALL, newKey, send, startReplica } from '../../bench/deployment.js'
import { startSessionServer } from '../api/gateway/mcp-servers.js'
import { startStandIn } from '../support/agents-gate.js'

const text = (words) => ({ type: 'text', text: words })
const image = { type: 'image', data: 'AAAA', mimeType: 'image/png' }
const resource = (uri) => ({
  type: 'resource',
  resource: { uri, mimeType: 'text/plain', text: 'A resource' },
})

/** The tools, resources and prompts that the suite asks for by name. */
function addFixtures(server) {
  const tool = (name, answer, inputSchema = {}) =>
    server.registerTool(name, { description: name, inputSchema }, async (args, extra) => ({
      content: await answer(args, extra),
    }))
  const notifying =
    (method, paramsOf) =>
    async (_args, { sendNotification, _meta }) => {
      for (const step of [0, 50, 100]) await sendNotification({ method, params: paramsOf(step, _meta) })
      return [text('done')]
    }
  const asking =
    (method, params, schema) =>
    async (_args, { sendRequest }) => [text(JSON.stringify(await sendRequest({ method, params }, schema)))]
  tool('test_simple_text', () => [text('Some text')])
  tool('test_image_content', () => [image])
  tool('test_audio_content', () => [{ type: 'audio', data: 'AAAA', mimeType: 'audio/wav' }])
  tool('test_embedded_resource', () => [resource('test://embedded')])
  tool('test_multiple_content_types', () => [text('Three kinds'), image, resource('test://mixed')])
  tool('test_error_handling', () => Promise.reject(new Error('It failed')))
  tool(
    'test_tool_with_logging',
    notifying('notifications/message', (data) => ({ level: 'info', data })),
  )
  tool(
    'test_tool_with_progress',
    notifying('notifications/progress', (progress, { progressToken }) => ({
      progressToken,
      progress,
      total: 100,
    })),
  )
  const sample = { messages: [{ role: 'user', content: text('Hello') }], maxTokens: 10 }
  tool('test_sampling', asking('sampling/createMessage', sample, types.CreateMessageResultSchema))
  const question = {
    message: 'Who?',
    requestedSchema: { type: 'object', properties: { username: { type: 'string' } } },
  }
  tool('test_elicitation', asking('elicitation/create', question, types.ElicitResultSchema))
  tool('test_reconnection', (_args, { closeSSEStream }) => {
    closeSSEStream?.()
    return [text('done')]
  })

  const read = (body) => (uri, values) => ({
    contents: [{ uri: uri.href, mimeType: 'text/plain', ...body(values) }],
  })
  const described = { description: 'A fixture' }
  server.registerResource(
    'text',
    'test://static-text',
    described,
    read(() => ({ text: 'Some text' })),
  )
  server.registerResource(
    'binary',
    'test://static-binary',
    described,
    read(() => ({ blob: 'AAAA' })),
  )
  server.registerResource(
    'template',
    new ResourceTemplate('test://template/{id}/data', { list: undefined }),
    described,
    read(({ id }) => ({ text: id })),
  )

  const prompt = (name, content, argsSchema?) =>
    server.registerPrompt(name, { ...described, argsSchema }, (args) => ({
      messages: [{ role: 'user', content: content(args) }],
    }))
  prompt('test_simple_prompt', () => text('A prompt'))
  prompt('test_prompt_with_arguments', ({ arg1, arg2 }) => text(`${arg1} ${arg2}`), {
    arg1: z.string(),
    arg2: z.string(),
  })
  prompt('test_prompt_with_embedded_resource', ({ resourceUri }) => resource(resourceUri), {
    resourceUri: z.string(),
  })
  prompt('test_prompt_with_image', () => image)

  server.server.registerCapabilities({ logging: {}, completions: {}, resources: { subscribe: true } })
  for (const schema of [
    types.SetLevelRequestSchema,
    types.SubscribeRequestSchema,
    types.UnsubscribeRequestSchema,
  ]) {
    server.server.setRequestHandler(schema, () => ({}))
  }
  server.server.setRequestHandler(types.CompleteRequestSchema, () => ({ completion: { values: [] } }))
}

const directory = mkdtempSync(join(tmpdir(), 'holdpoint-conformance-'))
process.on('exit', () => rmSync(directory, { recursive: true, force: true }))
const upstream = await startSessionServer(addFixtures)
const { url } = await startReplica({ HOLDPOINT_DATA_DIR: directory, HOLDPOINT_PRIVATE_NETWORKS: '127.0.0.1' })
await send(url, 'PUT', `${FIREWALL}/policy`, { body: { default_verdict: 'allow', rules: [] } })
await send(url, 'PUT', '/api/workspace/upstreams/suite', {
  body: { kind: 'mcp', agents: ['*'], url: upstream.url },
})
const authorization = `Bearer ${await newKey(url, 'suite')}`

// The suite cannot send a key, so this adds one and changes nothing else.
const keyed = await startStandIn((incoming, response) => {
  const options = { method: incoming.method, headers: { ...incoming.headers, authorization } }
  const outgoing = request(`${url}/api/v1/firewall/mcp/suite`, options, (answer) => {
    response.writeHead(answer.statusCode, answer.headers).flushHeaders()
    answer.pipe(response)
  })
  incoming.pipe(outgoing).on('error', () => response.destroy())
  response.on('close', () => outgoing.destroy())
})

/** By scenario: how many of its checks passed, and how many failed. */
async function resultsAt(target) {
  const [command, ...args] = process.argv.slice(2)
  const running = promisify(execFile)(command, [...args, 'server', '--suite', 'all', '--url', target], {
    cwd: directory,
  })
  const { stdout } = await running.catch((failure) => failure)
  const lines = [...stdout.matchAll(/^. ([\w-]+): (\d+) passed, (\d+) failed/gm)]
  return new Map(
    lines.map(([, name, passed, failed]) => [name, { passed: Number(passed), failed: Number(failed) }]),
  )
}

const [direct, gated] = [await resultsAt(upstream.url), await resultsAt(keyed.url)]
const passing = (results) => [...results].filter(([, { failed }]) => failed === 0).map(([name]) => name)
const lost = [...direct].filter(
  ([name, { passed, failed }]) => !(gated.get(name)?.passed >= passed && gated.get(name).failed <= failed),
)
console.log(
  `Of ${direct.size} scenarios, ${passing(direct).length} pass directly and ${passing(gated).length} through the gateway.`,
)
for (const [name, result] of lost) console.log(`Worse through the gateway: ${name}`, result, gated.get(name))
process.exit(lost.length || direct.size === 0 ? 1 : 0)
