// What the CLI prints. Agents' and people's text is escaped, so it cannot drive the terminal.
import Table from 'cli-table3'
import { Option } from 'commander'
import { visible, visibleLines } from '../protocol/text.js'

export interface Printing {
  json?: boolean
}

type Cell = string | number | null | undefined

const BORDERS = [
  'top',
  'top-mid',
  'top-left',
  'top-right',
  'bottom',
  'bottom-mid',
  'bottom-left',
  'bottom-right',
]
const RULES = ['left', 'left-mid', 'mid', 'mid-mid', 'right', 'right-mid', 'middle']

export const jsonOption = (): Option => new Option('--json', 'print JSON')

/** Prints `value` as JSON if that was asked for, and otherwise in words. */
export function print({ json }: Printing, value: unknown, inWords: () => string): void {
  console.log(visibleLines(json ? JSON.stringify(value, null, 2) : inWords()))
}

/** For the person at the terminal, apart from what a script would capture. */
export function remark(text: string): void {
  console.error(visibleLines(text))
}

export function table(rows: Cell[][]): string {
  const layout = new Table({
    chars: Object.fromEntries([...BORDERS, ...RULES].map((part) => [part, ''])),
    style: { 'padding-left': 0, 'padding-right': 2, head: [], border: [] },
  })
  for (const row of rows) layout.push(row.map((cell) => visible(String(cell ?? '-'))))
  return layout.toString().replace(/ +$/gm, '')
}
