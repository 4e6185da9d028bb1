import { readFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import express, { Router } from 'express'

const packaged = (path: string): string => fileURLToPath(new URL(`../../../${path}`, import.meta.url))

const SHEETS = ['theme', 'layout', 'forms', 'queue', 'calls', 'timeline', 'charts']

const STYLE = [...SHEETS.map((name) => `src/ui/console/styles/${name}.css`), 'src/ui/browser/click-guard.css']
  .map((path) => readFileSync(packaged(path), 'utf8'))
  .join('\n')

const ICON = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32">
<rect width="32" height="32" rx="8" fill="#3b4fd8"/>
<path d="M12 10v12M20 10v12" stroke="#fff" stroke-width="4" stroke-linecap="round"/>
</svg>`

export function assetRoutes(): Router {
  return Router()
    .get('/console/style.css', (_request, response) => void response.type('css').send(STYLE))
    .get('/console/icon.svg', (_request, response) => void response.type('svg').send(ICON))
    .use('/console/scripts', express.static(packaged('dist/ui/browser')))
}
