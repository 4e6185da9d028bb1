// Coding agents, in a process of their own. They send their requests at once, and count how the answers end.
import { request } from 'node:http'

const { url, tokens, count, model, promptBytes = 0, resultBytes } = JSON.parse(process.argv[2])
const turn = { role: 'user', content: 'const line = "some source code"\n'.repeat(60) }
const messages = Array.from({ length: promptBytes / JSON.stringify(turn).length }, () => turn)
const prompt = Buffer.from(`"stream":true,"messages":${JSON.stringify(messages)}}`)
const call = { id: 1, method: 'tools/call', params: { name: 'read', arguments: { bytes: resultBytes } } }

function endingOf(status, tail) {
  if (status !== 200) return status
  return /\[DONE\]|\}\]\}\}$/.test(tail) ? 'whole' : (/"code":"(\w+)"/.exec(tail)?.[1] ?? 'cut')
}

function send(index) {
  const headers = { authorization: `Bearer ${tokens[index % tokens.length]}` }
  const pieces = model ? [`{"model":"${model}","user":"${Math.random()}",`, prompt] : [JSON.stringify(call)]
  headers['content-length'] = pieces.reduce((sum, piece) => sum + piece.length, 0)
  return new Promise((resolve) => {
    const sending = request(url, { method: 'POST', headers }, (response) => {
      let last = []
      response.on('data', (chunk) => (last = [...last.slice(-1), chunk]))
      response.on('close', () =>
        resolve(endingOf(response.statusCode, Buffer.concat(last).subarray(-600).toString())),
      )
    }).on('error', ({ code }) => resolve(code))
    for (const piece of pieces) sending.write(piece)
    sending.end()
  })
}

const endings = {}
for (const ending of await Promise.all(Array.from({ length: count }, (_, index) => send(index))))
  endings[ending] = (endings[ending] ?? 0) + 1
console.log(JSON.stringify(endings))
