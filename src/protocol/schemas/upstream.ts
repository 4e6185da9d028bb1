import { z } from 'zod'
import { timestamp, trimmed } from './fields.js'

/** Only a rule's look-ups reach an upstream of the kind `http`. */
export const upstreamKind = z.enum(['mcp', 'openai', 'anthropic', 'http'])
export type UpstreamKind = z.infer<typeof upstreamKind>

export const isModelKind = (kind: string | undefined): kind is 'openai' | 'anthropic' =>
  kind === 'openai' || kind === 'anthropic'

export const upstreamName = z
  .string()
  .regex(
    /^\w[\w.-]{0,63}$/,
    'must be 1 to 64 letters, digits, dots, hyphens and underscores, and begin with a letter or digit',
  )

/** Headers that frame a request, or that Holdpoint writes from the message. */
const RESERVED_HEADER =
  /^(?:host|connection|keep-alive|upgrade|expect|te|trailer|transfer-encoding|content-.*|accept|accept-encoding|proxy-.*|last-event-id|mcp-.*)$/i

function faultOfHeader(name: string, index: number, names: string[]): string | undefined {
  // A name that is no name may be a pasted secret, so it is not quoted.
  if (!/^[\w!#$%&'*+.^`|~-]{1,100}$/.test(name)) return 'a name must be one word, such as Authorization'
  if (RESERVED_HEADER.test(name)) return `${name} is set by Holdpoint`
  const isRepeated = names.findIndex((other) => other.toLowerCase() === name.toLowerCase()) < index
  return isRepeated ? `${name} is given twice` : undefined
}

const secret = trimmed(
  z.string().regex(/^[ -~]{1,8000}$/, 'must be 1 to 8,000 ASCII characters, on one line'),
)
const url = trimmed(
  z
    .string()
    .max(2000)
    .regex(/^[^\s\p{C}]+$/u, 'must be a URL, without spaces'),
)
const setting = trimmed(
  z.string().regex(/^[ -~]{1,2000}$/, 'must be 1 to 2,000 ASCII characters, on one line'),
)

const MAX_HEADERS = 50

/** The names are checked before the values, because a value's fault would quote its name. */
const headerNames = z.record(z.string(), z.unknown()).superRefine((given, context) => {
  const names = Object.keys(given)
  const fault =
    names.length > MAX_HEADERS ? `must be ${MAX_HEADERS} at most` : names.map(faultOfHeader).find(Boolean)
  if (fault) context.addIssue(fault)
})

const oauthSettings = z.strictObject({
  token_url: url,
  client_id: setting,
  scope: setting.optional(),
  audience: setting.optional(),
})
const oauth = oauthSettings.extend({ client_secret: secret })
export type OAuthClient = z.infer<typeof oauth>

/** What the relay does when a call is denied, rejected or expired: it tells the model and asks again, or answers 400. */
export const onRefusal = z.enum(['tell_model', 'error'])

const dollars = z.number().min(0).max(1_000_000)
/** By model, in dollars for a million tokens. */
const prices = z.record(z.string().min(1).max(200), z.strictObject({ input: dollars, output: dollars }))

/** A field that is left out keeps its value, and null resets it. A new upstream needs `kind`, `url` and, unless it is `http`, `agents`. */
export const upstreamRequest = z.strictObject({
  kind: upstreamKind.optional(),
  url: url.optional(),
  /** Replaces all the stored headers. */
  headers: headerNames.pipe(z.record(z.string(), secret)).nullish(),
  /** Sets the named headers, or removes those given as null, and keeps the others. */
  header_changes: headerNames.pipe(z.record(z.string(), secret.nullable())).optional(),
  oauth: oauth.nullish(),
  agents: z
    .array(trimmed(z.string().min(1).max(200)))
    .max(200)
    .nullish(),
  wait_seconds: z.number().min(0).max(3600).nullish(),
  timeout_seconds: z.number().min(1).max(3600).nullish(),
  on_refusal: onRefusal.nullish(),
  prices: prices.nullish(),
})
export type UpstreamRequest = z.infer<typeof upstreamRequest>

/** All that may be read of an upstream. None of it is a secret. */
export const upstreamSettings = z.object({
  kind: upstreamKind,
  url: z.string(),
  header_names: z.array(z.string()),
  oauth: oauthSettings.nullable(),
  agents: z.array(z.string()),
  wait_seconds: z.number(),
  timeout_seconds: z.number(),
  /** Only a model upstream uses it. One that was stored without it answers with errors. */
  on_refusal: onRefusal.default('error'),
  prices,
})
export type UpstreamSettings = z.infer<typeof upstreamSettings>

export const upstreamView = upstreamSettings.extend({
  name: z.string(),
  /** Where an MCP client reaches it. Null for other kinds. */
  gateway_url: z.string().nullable(),
  /** The base URL for a provider's SDK. Null for other kinds. */
  relay_url: z.string().nullable(),
  updated_at: timestamp,
})
export type UpstreamView = z.infer<typeof upstreamView>

/** A tool of an MCP upstream. The hints are the server's own claims. */
export const upstreamTool = z.object({
  name: z.string(),
  description: z.string().nullable(),
  read_only_hint: z.boolean(),
  destructive_hint: z.boolean(),
})
export type UpstreamTool = z.infer<typeof upstreamTool>

export const DEFAULT_WAIT_SECONDS: Record<UpstreamKind, number> = {
  mcp: 45,
  openai: 240,
  anthropic: 240,
  http: 0,
}
export const DEFAULT_TIMEOUT_SECONDS = 600

export const MCP_PATH = '/api/v1/firewall/mcp'
export const RELAY_PATH = '/api/v1/firewall/relay'

/** What it takes to use an upstream: an MCP client's configuration, the environment of a provider's SDK, or a rule's look-up. */
export function agentSnippet({ name, kind, gateway_url, relay_url }: UpstreamView): string {
  if (kind === 'http')
    return `lookups:\n  - upstream: ${name}\n    get: /orders/{$.order_id}\n    show:\n      Status: "{$.status}"`
  const prefix = kind.toUpperCase()
  if (kind !== 'mcp') return `${prefix}_BASE_URL=${relay_url}\n${prefix}_API_KEY=<gateway key>`
  const server = { type: 'http', url: gateway_url, headers: { Authorization: 'Bearer <gateway key>' } }
  return JSON.stringify({ mcpServers: { [name]: server } }, null, 2)
}

/** Codex does not read `OPENAI_BASE_URL`. This goes into its `config.toml`. */
export const codexSnippet = ({ relay_url }: UpstreamView): string => `model_provider = "holdpoint"

[model_providers.holdpoint]
name = "Holdpoint"
base_url = "${relay_url}"
env_key = "OPENAI_API_KEY"`
