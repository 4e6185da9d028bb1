// The search and the filters that the queue and the history share.
import type { JSX } from 'preact'
import { risk } from '../../../protocol/schemas/approval.js'
import {
  type ApprovalsQuery,
  approvalsQuery,
  MAX_SEARCH_LENGTH,
} from '../../../protocol/schemas/approval-list.js'
import { validate } from '../../../protocol/validate.js'
import { Field, Options } from '../forms/controls.js'
import { type Fields, withUtcPeriod } from '../forms/fields.js'

const FILTERS = ['q', 'agent', 'tool', 'run_id', 'risk', 'approved_by', 'since', 'until']

export const isFiltered = (fields: Fields): boolean => FILTERS.some((name) => fields[name])

export const approvalsQueryOf = (fields: Fields): ApprovalsQuery =>
  validate(approvalsQuery, withUtcPeriod(fields))

export function Search({ fields, label }: { fields: Fields; label: string }): JSX.Element {
  return (
    <Field label={label}>
      <input type="search" name="q" value={fields.q} maxlength={MAX_SEARCH_LENGTH} />
    </Field>
  )
}

export function CallFilters({ fields }: { fields: Fields }): JSX.Element {
  return (
    <>
      <Field label="Agent">
        <input name="agent" value={fields.agent} />
      </Field>
      <Field label="Tool">
        <input name="tool" value={fields.tool} />
      </Field>
      <Field label="Run id">
        <input name="run_id" value={fields.run_id} />
      </Field>
      <Field label="Risk">
        <select name="risk">
          <Options values={['', ...risk.options]} chosen={fields.risk} />
        </select>
      </Field>
      <Period fields={fields} />
    </>
  )
}

export function Period({ fields }: { fields: Fields }): JSX.Element {
  return (
    <>
      <Field label="Since (UTC)">
        <input type="datetime-local" name="since" value={fields.since} />
      </Field>
      <Field label="Until (UTC)">
        <input type="datetime-local" name="until" value={fields.until} />
      </Field>
    </>
  )
}
