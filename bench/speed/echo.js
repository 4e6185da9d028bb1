// The yardstick: Express, on its default listener, parsing a JSON body and sending it back.
import express from 'express'

express()
  .post('/', express.json(), (request, response) => response.json(request.body))
  .listen(Number(process.env.PORT), '127.0.0.1')
