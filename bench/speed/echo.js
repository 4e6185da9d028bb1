// The yardstick: Express parsing a JSON body and sending it back, on the same listener as the server's.
// With PLAIN set it listens as Express does by default, which is slower.
import express from 'express'
import { listen } from '../../dist/server/listener.js'

const { PORT, PLAIN } = process.env
const app = express().post('/', express.json(), (request, response) => response.json(request.body))
if (PLAIN) app.listen(Number(PORT), '127.0.0.1')
else (await listen(app.disable('x-powered-by').disable('etag'), '127.0.0.1', Number(PORT))).on('request', app)
