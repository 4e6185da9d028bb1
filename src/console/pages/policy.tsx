import { type Response, Router } from 'express'
import type { JSX } from 'preact'
import { applyPolicy, countVoided } from '../../gate/policy-change.js'
import { loadPolicy } from '../../policy/load.js'
import { InvalidSource } from '../../policy/source.js'
import { Refusal } from '../../protocol/errors.js'
import { plural, visible } from '../../protocol/text.js'
import { hasRole } from '../../workspaces/keyring.js'
import { listPolicyVersions, readPolicy } from '../../workspaces/policies.js'
import { fieldsOf, orRefusal } from '../forms.js'
import { Page, sendPage } from '../layout.js'
import { Card, Field, Form, Refused } from '../parts.js'
import { Changes, yamlOf } from '../policy-text.js'
import type { ConsoleServices } from '../services.js'
import { admit, redirectWithNotice, type Visit } from '../visit.js'
import { brief } from '../words.js'
import { PolicyText, Versions, versionOf } from './policy-version.js'

const PATH = '/console/policy'
const MAX_PROBLEMS = 20

interface Draft {
  text: string
  /** The version that was in force when the editing began. */
  base: number
  refusal?: Refusal
  /** What saving it would do. */
  effect?: { from: string; to: string; cancelled: number }
}

export function policyRoutes(services: ConsoleServices): Router {
  const { store } = services
  const router = Router()

  async function show(response: Response, visit: Visit, draft: Draft): Promise<void> {
    const { text, base, refusal, effect } = draft
    const versions = await listPolicyVersions(store.db, visit.principal.workspaceId)
    sendPage(
      response,
      <Page visit={visit} section="Policy" title="Policy">
        {refusal instanceof InvalidSource ? (
          <Problems source={refusal} text={text} />
        ) : (
          <Refused refusal={refusal} />
        )}
        <div class="columns">
          <div>
            {effect && (
              <Card title="Valid, and not saved yet">
                <p>Saving it would cancel {plural(effect.cancelled, 'open approval')}.</p>
                <Changes from={effect.from} to={effect.to} />
              </Card>
            )}
            {hasRole(visit.principal, 'developer') ? (
              <Editor visit={visit} draft={draft} />
            ) : (
              <PolicyText title="In force" yaml={text} />
            )}
          </div>
          <Versions versions={versions} around={base} />
        </div>
      </Page>,
      refusal,
    )
  }

  router
    .route(PATH)
    .get(async (request, response) => {
      const visit = admit(response, 'viewer')
      const { workspaceId } = visit.principal
      const { from } = hasRole(visit.principal, 'admin') ? fieldsOf(request.query) : {}
      const current = await readPolicy(store.db, workspaceId)
      const { json } = from ? await readPolicy(store.db, workspaceId, versionOf(from)) : current
      await show(response, visit, { text: yamlOf(json), base: current.version })
    })
    .post(async (request, response) => {
      const { policy: text = '', base = '', intent } = fieldsOf(request.body)
      const visit = admit(response, intent === 'save' ? 'admin' : 'developer')
      const { workspaceId } = visit.principal
      const draft = { text, base: versionOf(base) }
      const loaded = await orRefusal(async () => loadPolicy(text, 'yaml'))
      if (loaded instanceof Refusal) return show(response, visit, { ...draft, refusal: loaded })

      const current = await readPolicy(store.db, workspaceId)
      const isOvertaken = current.version !== draft.base
      if (intent === 'save' && !isOvertaken) {
        const { version, changed, cancelled } = await applyPolicy(services, visit.principal, loaded)
        const saved = `Version ${version} is in force. It cancelled ${plural(cancelled, 'open approval')}.`
        return redirectWithNotice(response, PATH, changed ? saved : `This is the same as version ${version}.`)
      }
      const cancelled = await countVoided(store, workspaceId, loaded.policy)
      const overtaken = `version ${current.version} was saved while you were editing. Read the changes below, and save to replace it`
      await show(response, visit, {
        text,
        base: current.version,
        effect: { from: current.json, to: loaded.json, cancelled },
        refusal: isOvertaken ? new Refusal('conflict', overtaken) : undefined,
      })
    })

  return router
}

function Editor({ visit, draft }: { visit: Visit; draft: Draft }): JSX.Element {
  const maySave = hasRole(visit.principal, 'admin')
  return (
    <Form visit={visit} action={PATH} class="card">
      <input type="hidden" name="base" value={draft.base} />
      <Field label="The policy, as YAML or JSON. Comments are not stored.">
        {/* HTML drops a textarea's first line break, which would shift the line of every problem. */}
        <textarea
          id="policy"
          name="policy"
          rows={26}
          wrap="off"
          spellcheck={false}
          value={`\n${draft.text}`}
        />
      </Field>
      <div class="buttons">
        <button type="submit" name="intent" value="check">
          Check
        </button>
        <button type="submit" class="primary" name="intent" value="save" disabled={!maySave}>
          Save and put in force
        </button>
        {!maySave && <span class="muted">Saving needs an admin key.</span>}
      </div>
    </Form>
  )
}

function Problems({ source: { problems }, text }: { source: InvalidSource; text: string }): JSX.Element {
  const lines = text.split('\n')
  return (
    <div class="note bad" role="alert">
      <b>The policy has {plural(problems.length, 'problem')}, and was not saved.</b>
      <ul class="problems">
        {problems.slice(0, MAX_PROBLEMS).map(({ line, column, message }) => (
          <li>
            <a href="#policy" data-line={line}>
              Line {line}, column {column}
            </a>
            : {visible(message)}
            {lines[line - 1] && <pre>{brief(lines[line - 1] ?? '', 200)}</pre>}
          </li>
        ))}
      </ul>
    </div>
  )
}
