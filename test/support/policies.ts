// Policies and calls over a small vocabulary, so that generated rules often match generated calls.
import fc from 'fast-check'

const verdict = fc.constantFrom('allow', 'audit', 'notify', 'deny', 'pending_approval')

const clause = fc
  .tuple(
    fc.constantFrom('$.a', '$.b', '$.b.c'),
    fc.constantFrom(
      { op: 'eq', value: 'prod' },
      { op: 'in', value: [1, 'dev'] },
      { op: 'gt', value: 10 },
      { op: 'lt', value: 10 },
      { op: 'contains', value: 'ro' },
      { op: 'regex', value: '^d' },
      { op: 'cidr_match', value: '10.0.0.0/8' },
      { op: 'exists' },
    ),
    fc.constantFrom({}, {}, { not: true }, { required: true }),
  )
  .map(([path, test, flags]) => ({ path, ...test, ...flags }))

const rule = fc.record(
  {
    verdict,
    args_match: fc.record({ clauses: fc.array(clause, { maxLength: 2 }) }),
    tool_name_glob: fc.constantFrom('db.*', '*.write', '*'),
    skill_name_glob: fc.constantFrom('community.*', '*', '*'),
    agent_glob: fc.constantFrom('agent', 'age*', 'other'),
    priority: fc.integer({ min: -1, max: 1 }),
  },
  { requiredKeys: ['verdict', 'args_match'] },
)

export const anyPolicy = fc.record({
  default_verdict: verdict,
  shadow_mode: fc.constantFrom(false, false, false, true),
  quarantined_skills: fc.constantFrom([], ['community.*']),
  rules: fc.array(rule, { minLength: 1, maxLength: 5 }),
})

const value = fc.constantFrom('prod', 'dev', '50', '10.1.2.3', '0xa.1.2.3', 1, 50, null, true, ['prod'], {
  c: 'prod',
})

export const anyCall = fc.record({
  tool_name: fc.constantFrom('db.write', 'db.read', 'write'),
  skill_name: fc.constantFrom(null, 'community.sql', 'core'),
  arguments: fc.record({ a: value, b: value }, { requiredKeys: [] }),
})
