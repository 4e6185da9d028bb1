// Holdpoint's HTTP API, as tests use it.
import { createHmac } from 'node:crypto'
import { expect } from 'vitest'
import { unique } from './database.js'

export const ROOT = 'root-token-for-tests-0123456789abcdef'
export const SECRET = 'callback-secret-for-tests'
export const FIREWALL = '/api/workspace/firewall'

/** A call that no other test makes. The starter policy holds it. */
export const someCall = (fields = {}) => ({
  tool_name: 'db.write',
  arguments: { sql: `delete ${unique()}` },
  ...fields,
})

/** `url` is a function, because a restarted server has a new port. */
export function apiAt(url, admin = ROOT) {
  async function request(method, path, { token = admin, body = undefined, headers = {} } = {}) {
    const isRaw = typeof body === 'string' || body instanceof Uint8Array
    const response = await fetch(url() + path, {
      method,
      headers: {
        'content-type': 'application/json',
        ...(token && { authorization: `Bearer ${token}` }),
        ...headers,
      },
      body: isRaw ? body : JSON.stringify(body),
    })
    const text = await response.text()
    const isJson = /^application\/json\b/.test(response.headers.get('content-type'))
    return {
      status: response.status,
      headers: response.headers,
      text,
      body: isJson ? JSON.parse(text) : undefined,
    }
  }
  async function ok(method, path, options?) {
    const response = await request(method, path, options)
    expect(response.status, response.text).toBeLessThan(300)
    return response.body
  }
  const key = (role, fields = {}) =>
    ok('POST', '/api/workspace/keys', { body: { name: `${role}-${unique()}`, role, ...fields } })
  const decide = (id, decision, { reason = undefined, token = admin } = {}) =>
    request('PATCH', `${FIREWALL}/approvals/${id}`, { token, body: { decision, reason } })

  function agentWith({ token, name, id }) {
    const evaluate = (call, approvalId?) =>
      request('POST', '/api/v1/firewall/evaluate', {
        token,
        body: call,
        headers: approvalId ? { 'X-OrcaRouter-Firewall-Approval': approvalId } : {},
      })
    /** Evaluates, expects a hold, and returns its id. */
    async function hold(call = someCall(), approvalId?) {
      const { body, text } = await evaluate(call, approvalId)
      expect(body.verdict, text).toBe('pending_approval')
      return body.approval_id
    }
    return {
      ...{ token, name, keyId: id, evaluate, hold },
      async approved(call) {
        const approvalId = await hold(call)
        expect((await decide(approvalId, 'approved')).body.state).toBe('approved')
        return approvalId
      },
      poll: (approvalId, wait = 0) =>
        ok('GET', `/api/v1/firewall/approvals/${approvalId}?wait=${wait}`, { token }),
      cancel: (approvalId) => request('POST', `/api/v1/firewall/approvals/${approvalId}/cancel`, { token }),
      report: (body) => request('POST', '/api/v1/firewall/outcomes', { token, body }),
    }
  }

  return {
    ...{ admin, request, ok, key, decide, agentWith },
    agent: async (fields?) => agentWith(await key('gateway', fields)),
    setPolicy: (body) => ok('PUT', `${FIREWALL}/policy`, { body }),
    setSettings: (body) => ok('PUT', `${FIREWALL}/settings`, { body }),
    approval: (id) => ok('GET', `${FIREWALL}/approvals/${id}`),
    approvals: async (query = {}) =>
      (await ok('GET', `${FIREWALL}/approvals?${new URLSearchParams(query)}`)).approvals,
    /** Oldest first. */
    events: async (query = {}) =>
      (
        await ok(
          'GET',
          `${FIREWALL}/events?${new URLSearchParams({ order: 'oldest', limit: '500', ...query })}`,
        )
      ).events,
    callback(id, body, { secret = SECRET, signedId = id } = {}) {
      const raw = typeof body === 'string' ? body : JSON.stringify(body)
      const signature = createHmac('sha256', secret).update(`${signedId}\n${raw}`).digest('hex')
      const headers = { 'X-Orca-Signature': `sha256=${signature}` }
      return request('POST', `/api/v1/firewall/approvals/${id}/callback`, { token: '', body: raw, headers })
    },
    /** A new workspace, with the same functions. Needs the root token. */
    async workspace(policy?) {
      const { admin_token } = await ok('POST', '/api/workspaces', { body: { name: unique() } })
      const workspace = apiAt(url, admin_token)
      await workspace.setSettings({ approval_webhook_secret: SECRET })
      if (policy) await workspace.setPolicy(policy)
      return workspace
    },
  }
}
