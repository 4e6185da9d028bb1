// Requests to an upstream. Its credentials are added here, and must not come back to the agent.
import { type Decoded, decoded } from '../../platform/outbound/encodings.js'
import { type Outbound, OutboundError, type OutboundRequest } from '../../platform/outbound/outbound.js'
import { Refusal } from '../../protocol/errors.js'
import { createTokens } from './oauth.js'
import type { Upstream } from './upstreams.js'

/** A shorter value is unlikely to be a credential, and masking it would garble ordinary text. */
const MIN_SECRET_LENGTH = 8
/** A value whose name does not match must be longer to be masked, or `production` would vanish from results. */
const SECRET_NAME = /auth|cookie|cred|key|pass|secret|sig|token/i
const MIN_UNNAMED_LENGTH = 16
/** Headers that are no secret, and whose values often appear in an upstream's answers. */
const PUBLIC_HEADER = /(?:^user-agent|-version|-beta)$/i

export interface UpstreamRequestOptions extends Omit<OutboundRequest, 'timeoutMs'> {
  /** Added to the path of the upstream's `url`. It begins with a slash, and may have a query. */
  path?: string
  /** Default: the upstream's `timeout_seconds`. */
  timeoutMs?: number
}

export interface UpstreamResponse extends Decoded {
  /** Masks the credentials in text from this response. Everything that reaches an agent must pass through it. */
  scrub: (text: string) => string
}

export interface UpstreamClient {
  /** Sends once. Rejects with an `OutboundError`, also for a redirect or a 401. */
  send: (upstream: Upstream, request: UpstreamRequestOptions) => Promise<UpstreamResponse>
  /** Gets a token if one is needed, so that a failure to get one can come before a claim. */
  prepare: (upstream: Upstream) => Promise<unknown>
}

/** An upstream answered 401, which no retry will fix. */
export class CredentialsRefused extends OutboundError {}

/** The 502 that an agent or an admin gets for an upstream's failure. */
export function upstreamFailed({ name }: Pick<Upstream, 'name'>, { message }: OutboundError): Refusal {
  return new Refusal('upstream_failed', `the upstream "${name}" ${message}`)
}

/** The URL's own query can hold a credential, so it is kept, after the path's. */
const withPath = (url: string, path: string): string =>
  url.replace(/\/*(\?|(?=#)|$)/, (_, query) => path + (query && path.includes('?') ? '&' : query))

export function createUpstreamClient(outbound: Outbound): UpstreamClient {
  const tokens = createTokens(outbound)

  async function headersOf(upstream: Upstream): Promise<Record<string, string>> {
    const { headers, oauth } = upstream.credentials
    const fixed = Object.fromEntries(
      Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]),
    )
    return oauth ? { ...fixed, authorization: `Bearer ${await tokens.get(upstream, oauth)}` } : fixed
  }

  return {
    prepare: headersOf,
    async send(upstream, { path, timeoutMs = upstream.timeout_seconds * 1000, ...request }) {
      const credentials = await headersOf(upstream)
      const url = path ? withPath(upstream.url, path) : upstream.url
      const sent = { ...request, timeoutMs, headers: { ...request.headers, ...credentials } }
      const { statusCode, headers, body } = await outbound.request(url, sent)
      if (statusCode !== 401 && (statusCode < 300 || statusCode >= 400)) {
        const secrets = secretsIn([...Object.entries(credentials), ...new URL(upstream.url).searchParams])
        const scrub = (text: string): string =>
          secrets.reduce((scrubbed, secret) => scrubbed.replaceAll(secret, '[masked:upstream]'), text)
        return { ...decoded({ statusCode, headers, body }), scrub }
      }
      body.destroy()
      if (statusCode !== 401)
        throw new OutboundError(`answered with a redirect (${statusCode}), which is not followed`, true)
      tokens.forget(upstream)
      throw new CredentialsRefused("refused Holdpoint's credentials (401); an admin must renew them", false)
    },
  }
}

/** The texts to mask: each secret value without its scheme, as it is and as JSON or a URL would write it. */
function secretsIn(sent: [name: string, value: string][]): string[] {
  return sent
    .flatMap(([name, whole]) => {
      const value = whole.replace(/^\S+ +(?=\S{8})/, '')
      const minLength = SECRET_NAME.test(name) ? MIN_SECRET_LENGTH : MIN_UNNAMED_LENGTH
      return PUBLIC_HEADER.test(name) || value.length < minLength ? [] : [value]
    })
    .flatMap((secret) => {
      const inJson = JSON.stringify(secret).slice(1, -1)
      return [...new Set([inJson, inJson.replaceAll('/', '\\/'), secret, encodeURIComponent(secret)])]
    })
}
