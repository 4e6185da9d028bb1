// The console over plain HTTP, as a browser without scripts would use it.
import { expect } from 'vitest'

/** `url` is a function, because a restarted server has a new port. */
export function visitorAt(url, cookie = '', formToken = '') {
  async function request(method, path, fields?, headers = {}) {
    const response = await fetch(url() + path, {
      method,
      redirect: 'manual',
      headers: { cookie, ...headers },
      body: fields && new URLSearchParams(fields),
    })
    const { status, headers: answered } = response
    return { status, headers: answered, location: answered.get('location'), html: await response.text() }
  }
  return {
    cookie,
    formToken,
    get: (path) => request('GET', path),
    post: (path, fields = {}, headers = {}) =>
      request('POST', path, { form_token: formToken, ...fields }, headers),
  }
}

export async function signIn(app, key, path = '/console/sign-in') {
  const answer = await visitorAt(app.url).post(path, { key })
  expect(answer.status, answer.html).toBe(303)
  const [cookie] = answer.headers.get('set-cookie').split(';')
  const { html } = await visitorAt(app.url, cookie).get('/console/settings')
  return visitorAt(app.url, cookie, /name="form_token" value="(\w+)"/.exec(html)[1])
}

const decode = (html) => html.replaceAll('&quot;', '"').replaceAll('&lt;', '<').replaceAll('&amp;', '&')

/** What a page says, with one space wherever its markup or spacing was. */
export const wordsOf = ({ html }) => decode(html.replace(/(?:<[^>]*>|\s)+/g, ' '))

/** The exact content of the element with this id, which must hold only text. */
export const contentOf = ({ html }, id) => decode(new RegExp(`id="${id}"[^>]*>([^<]*)`).exec(html)[1])

/** Where the link with this text leads, or nothing if there is none. */
export const linkOf = ({ html }, text) =>
  decode(new RegExp(`href="([^"]+)"[^>]*>${text}<`).exec(html)?.[1] ?? '')

export const nextPageOf = (page) => linkOf(page, 'Next page')

export const rowsOf = ({ html }) => [...html.matchAll(/id="approval-(\w+)"/g)].map(([, id]) => id)

/** Where the page's last form is sent. */
export const actionOf = ({ html }) => decode([...html.matchAll(/ action="([^"]+)"/g)].at(-1)[1])
