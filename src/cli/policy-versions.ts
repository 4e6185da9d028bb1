// The server's policy and its versions. Policies travel as text, so that long numbers stay exact.
import { createTwoFilesPatch, FILE_HEADERS_ONLY } from 'diff'
import { lintPolicy } from '../policy/document/lint.js'
import { loadPolicy, stringifyExact } from '../policy/document/load.js'
import { toYaml } from '../policy/document/yaml.js'
import { type Json, type JsonObject, parseJson } from '../protocol/json.js'
import { plural, visibleLines } from '../protocol/text.js'
import type { PolicyVersionView } from '../protocol/workspace.js'
import { type Api, connect } from './api.js'
import { type Printing, print, remark, table } from './output.js'
import { formatProblem, parseFile, readSourceFile, type SourceFile } from './source-file.js'

const PATH = '/api/workspace/firewall/policy'
const DIFF_TIMEOUT_MS = 5000

interface Version extends JsonObject {
  version: number
  policy: Json
}

type Changing = Printing & { dryRun?: boolean }

async function fetchVersion(api: Api, version?: string | number): Promise<Version> {
  const path = version === undefined ? PATH : `${PATH}/versions/${encodeURIComponent(version)}`
  return parseJson(await api.text('GET', path), 'the answer', 1) as Version
}

function previous({ version }: Version): number {
  if (version === 1) throw new Error('version 1 is the first; there is none before it')
  return version - 1
}

function diffOf(from: Version, toName: string, to: Json): string {
  const [before, after] = [toYaml(from.policy), toYaml(to)]
  if (before === after) return 'No difference.'
  const options = { timeout: DIFF_TIMEOUT_MS, headerOptions: FILE_HEADERS_ONLY }
  const patch = createTwoFilesPatch(
    `version ${from.version}`,
    toName,
    before,
    after,
    undefined,
    undefined,
    options,
  )
  return patch?.trimEnd() ?? 'The difference is too large to show.'
}

export async function get(version: string | undefined, options: Printing): Promise<void> {
  const found = await fetchVersion(connect(), version)
  console.log(
    visibleLines(
      options.json ? stringifyExact(found) : `# version ${found.version}\n${toYaml(found.policy).trimEnd()}`,
    ),
  )
}

export async function history(options: Printing): Promise<void> {
  const answer = await connect().json<{ versions: PolicyVersionView[] }>('GET', `${PATH}/versions`)
  const rows = answer.versions.map(({ version, created_at, created_by }) => [version, created_at, created_by])
  print(options, answer, () => table([['VERSION', 'APPLIED', 'BY'], ...rows]))
}

export async function diff(
  from: string | undefined,
  to: string | undefined,
  options: Printing,
): Promise<void> {
  const api = connect()
  const newer = await fetchVersion(api, to)
  const older = await fetchVersion(api, from ?? previous(newer))
  const patch = diffOf(older, `version ${newer.version}`, newer.policy)
  print(options, { from: older.version, to: newer.version, diff: patch }, () => patch)
}

export async function apply(name: string, options: Changing): Promise<void> {
  await put(connect(), await readSourceFile(name), options)
}

export async function rollback(version: string | undefined, options: Changing): Promise<void> {
  const api = connect()
  const earlier = await fetchVersion(api, version ?? previous(await fetchVersion(api)))
  await put(
    api,
    { name: `version ${earlier.version}`, text: stringifyExact(earlier.policy), format: 'json' },
    options,
  )
}

async function put(api: Api, file: SourceFile, options: Changing): Promise<void> {
  const loaded = parseFile(file, loadPolicy)
  for (const warning of lintPolicy(loaded)) remark(formatProblem(file.name, 'warning', warning))
  const patch = diffOf(await fetchVersion(api), file.name, loaded.source.value)
  const answer = await api.text(
    'PUT',
    `${PATH}?dry_run=${options.dryRun ?? false}`,
    file.text,
    `application/${file.format}`,
  )
  const { version, changed, cancelled } = JSON.parse(answer) as {
    version?: number
    changed?: boolean
    cancelled: number
  }
  print(options, { version, changed, cancelled, diff: patch }, () => {
    const approvals = plural(cancelled, 'open approval')
    if (options.dryRun) return `${patch}\n\nThis would cancel ${approvals}. Nothing was changed.`
    return changed
      ? `${patch}\n\nVersion ${version} is in force. It cancelled ${approvals}.`
      : `Nothing changed: this is version ${version}.`
  })
}
