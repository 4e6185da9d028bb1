// The yardstick: Express parsing a JSON body and sending it back, on the same listener as the server's.
import express from 'express'
import { listen } from '../../dist/server/listener.js'

const app = express().disable('x-powered-by').disable('etag')
app.post('/', express.json(), (request, response) => response.json(request.body))
const server = await listen(app, '127.0.0.1', Number(process.env.PORT))
server.on('request', app)
