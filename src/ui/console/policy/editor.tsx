import { type Request, Router } from 'express'
import type { ComponentChildren, JSX } from 'preact'
import { applyPolicy, countVoided } from '../../../core/gate/policy/policy-change.js'
import { hasRole, requireRole } from '../../../core/workspaces/keyring.js'
import { listPolicyVersions, readPolicy } from '../../../core/workspaces/policies.js'
import { type CheckedPolicy, checkPolicy, yamlOfPolicy } from '../../../policy/document/check.js'
import { InvalidSource } from '../../../policy/document/source.js'
import { Refusal } from '../../../protocol/errors.js'
import { plural } from '../../../protocol/text.js'
import type { ConsoleSession } from '../access/session.js'
import { Card } from '../components/display.js'
import { Page } from '../components/layout.js'
import { DraftForm, Field, Refused } from '../forms/controls.js'
import { fieldsOf, orRefusal } from '../forms/fields.js'
import { formHandler, type PageResult, pageHandler } from '../handlers.js'
import type { ConsoleServices } from '../services.js'
import { Changes } from './changes.js'
import { Problems } from './problems.js'
import { PolicyText, Versions, versionOf } from './versions.js'

const PATH = '/console/policy'

interface Draft {
  text: string
  /** The version that was in force when the editing began. */
  base: number
  /** The earlier version that was opened in the editor, if one was. */
  from: number | undefined
  isEdited: boolean
}

interface Findings {
  refusal?: Refusal
  /** The report above the editor, which says what is wrong with the draft or what saving it would do. */
  report?: ComponentChildren
}

function openedVersion({ principal }: ConsoleSession, { query }: Request): number | undefined {
  const { from } = fieldsOf(query)
  return from && hasRole(principal, 'admin') ? versionOf(from) : undefined
}

export function policyRoutes(services: ConsoleServices): Router {
  const { reads } = services

  async function pageFor(
    session: ConsoleSession,
    draft: Draft,
    inForce: number,
    findings: Findings = {},
  ): Promise<PageResult> {
    const { refusal, report } = findings
    const versions = await listPolicyVersions(reads.db, session.principal.workspaceId)
    const page = (
      <Page session={session} section="Policy" title="Policy">
        {refusal instanceof InvalidSource ? (
          <Problems severity="problem" problems={refusal.problems} text={draft.text} />
        ) : (
          <Refused refusal={refusal} />
        )}
        {draft.from && draft.from !== inForce && (
          <p class="note warn">
            The editor was opened with version {draft.from}, but version {inForce} is in force. Saving undoes
            the changes made since.
          </p>
        )}
        <div class="columns">
          <div>
            {report}
            {hasRole(session.principal, 'developer') ? (
              <Editor
                session={session}
                draft={draft}
                inForce={inForce}
                showsConflict={refusal?.code === 'conflict'}
              />
            ) : (
              <PolicyText title="In force" yaml={draft.text} />
            )}
          </div>
          <Versions versions={versions} around={inForce} />
        </div>
      </Page>
    )
    return { page, refusal }
  }

  async function open(session: ConsoleSession, request: Request): Promise<PageResult> {
    const { workspaceId } = session.principal
    const from = openedVersion(session, request)
    const current = await readPolicy(reads.db, workspaceId)
    const opened = from ? await readPolicy(reads.db, workspaceId, from) : current
    return pageFor(
      session,
      { text: await yamlOfPolicy(workspaceId, opened), base: current.version, from, isEdited: false },
      current.version,
    )
  }

  async function check(session: ConsoleSession, draft: Draft, loaded: CheckedPolicy): Promise<PageResult> {
    const { workspaceId } = session.principal
    const current = await readPolicy(reads.db, workspaceId)
    const outdated = current.version !== draft.base && (await readPolicy(reads.db, workspaceId, draft.base))
    const cancelled = await countVoided(reads, workspaceId, loaded)
    const inForce = await yamlOfPolicy(workspaceId, current)
    const { warnings } = loaded
    const report = (
      <>
        {warnings.length > 0 && <Problems severity="warning" problems={warnings} text={draft.text} />}
        {outdated && (
          <Card title={`What changed while you were editing version ${outdated.version}`}>
            <Changes from={await yamlOfPolicy(workspaceId, outdated)} to={inForce} />
          </Card>
        )}
        <Card title={warnings.length || outdated ? 'What saving would change' : 'Valid, and not saved yet'}>
          <p>Saving it would cancel {plural(cancelled, 'open approval')}.</p>
          <Changes from={inForce} to={draft.text} />
        </Card>
      </>
    )
    const conflict = `version ${current.version} was saved while you were editing, so yours is not saved. Copy in the changes that should stay, and then replace it`
    const refusal = outdated ? new Refusal('conflict', conflict) : undefined
    return pageFor(session, draft, current.version, { report, refusal })
  }

  /** Resolves with nothing if `base` is no longer in force. */
  async function save(
    { principal }: ConsoleSession,
    loaded: CheckedPolicy,
    base: number,
  ): Promise<PageResult | undefined> {
    const saved = await orRefusal(() => applyPolicy(services, principal, loaded, base))
    if (saved instanceof Refusal) {
      if (saved.code === 'conflict') return undefined
      throw saved
    }
    const { version, changed, cancelled } = saved
    if (!changed) return { redirect: PATH, notice: `This is the same as version ${version}.` }
    const warnings = loaded.warnings.length
    const advice = warnings ? ` It has ${plural(warnings, 'warning')}, which Check lists.` : ''
    const notice = `Version ${version} is in force. It cancelled ${plural(cancelled, 'open approval')}.${advice}`
    return { redirect: PATH, notice }
  }

  async function submit(session: ConsoleSession, request: Request): Promise<PageResult> {
    const { policy: text = '', base = '', intent, replace } = fieldsOf(request.body)
    const wantsToSave = intent === 'save' || replace !== undefined
    if (wantsToSave) requireRole(session.principal, 'admin')
    const draft = { text, base: versionOf(base), from: openedVersion(session, request), isEdited: true }
    const loaded = await orRefusal(() =>
      checkPolicy(session.principal.workspaceId, { text, format: 'yaml', lint: true }),
    )
    if (loaded instanceof Refusal) {
      const { version } = await readPolicy(reads.db, session.principal.workspaceId)
      return pageFor(session, draft, version, { refusal: loaded })
    }
    const saved = wantsToSave && (await save(session, loaded, versionOf(replace ?? base)))
    return saved || check(session, draft, loaded)
  }

  const router = Router()
  router.route(PATH).get(pageHandler('viewer', open)).post(formHandler('developer', submit))
  return router
}

interface EditorProps {
  session: ConsoleSession
  draft: Draft
  inForce: number
  /** Replacing a newer version is offered only below the changes that it would undo. */
  showsConflict: boolean
}

function Editor({ session, draft, inForce, showsConflict }: EditorProps): JSX.Element {
  const maySave = hasRole(session.principal, 'admin')
  const action = draft.from ? `${PATH}?from=${draft.from}` : PATH
  return (
    <DraftForm session={session} action={action} class="card" isEdited={draft.isEdited}>
      <input type="hidden" name="base" value={draft.base} data-draft />
      <Field label="The policy, as YAML or JSON">
        {/* HTML drops a textarea's first line break, which would shift the line of every problem. */}
        <textarea
          id="policy"
          name="policy"
          rows={26}
          wrap="off"
          spellcheck={false}
          value={`\n${draft.text}`}
          data-draft
        />
      </Field>
      <div class="buttons">
        <button type="submit" name="intent" value="check">
          Check
        </button>
        {showsConflict ? (
          <button type="submit" class="destroy" name="replace" value={inForce} disabled={!maySave}>
            Replace version {inForce}
          </button>
        ) : (
          <button type="submit" class="primary" name="intent" value="save" disabled={!maySave}>
            Save and put in force
          </button>
        )}
        {!maySave && <span class="muted">Saving needs an admin key.</span>}
      </div>
    </DraftForm>
  )
}
