import { testClause } from '../../support/clauses.js'

testClause(
  { op: 'sql_only', value: ['select'] },
  {
    true: [
      "select count(*), lower(t.a), extract(year from d) from t where a like '%price drop%'; values (1);",
      'select open, close * 2, a.commit, 1 as delete, 2 "drop", tags[1], \'a\u00a0]\' from t order by open',
      "--a note\nwith a as (select 1) select data #>> '{a}' from a /* delete */",
      'explain analyze select 1 union select 2',
      'select $1, \'é;\', "drop" from t',
    ],
    false: [
      'select 1; drop table t',
      'with a as (delete from t returning 1) select 1',
      'explain analyze delete from t',
      'select 1 into t',
      'select * from (select 1 from t for update) a',
      'copy t to stdout',
      'do $$ begin end $$',
      'set role admin',
    ],
    unclear: [
      'select pg_terminate_backend(42)',
      'select * from mine.lower(1)',
      'select (42).pg_terminate_backend',
      'select x.pg_sleep from unnest(array[9]) x',
      'select 1 /*! ; drop table t */',
      "select 'a\\', '; drop table t; -- '",
      'select 1 /* /* */ ; drop table t; -- */',
      'select 1 --1; drop table t',
      'select $a$; drop table t; $a$',
      "select 1 # '\n; drop table t; -- '",
      'SELECT 1\nDELETE FROM invoices',
      "select'a'/**/delete from t where id > 0",
      'select t.* delete from t',
      'select * from t shutdown',
      'select 1 limit shutdown',
      "select a [']delete from t--']",
      'select 1 a\u00a0delete\u00a0t',
      'select $$ delete from t $$',
      'selec 1',
      '/*'.repeat(60_000),
      '',
      '-- nothing',
      'select 1\0; drop table t',
      `select ${'1+'.repeat(30_000)}1`,
      `select ${'1,'.repeat(400_000)}1`,
    ],
  },
)
testClause(
  { op: 'sql_only', value: ['insert'] },
  {
    true: ['insert into t values (1)', 'insert into t select * from u on conflict do nothing'],
    false: ['insert into t values (1) on conflict (a) do update set a = 2'],
  },
)
testClause(
  { op: 'sql_any', value: ['drop', 'truncate', 'grant', 'create'] },
  {
    true: [
      'select 1; DROP DATABASE d',
      'truncate t',
      'revoke all on t from u',
      'create index on t (a)',
      'select 1 into t',
    ],
    false: ["select 'drop table t', pg_sleep(1)", 'alter table t rename to u', 'delete from t'],
    unclear: [
      'drop',
      'select 1\ntruncate',
      "do $$ begin execute 'x'; end $$",
      'select 1 /*!50000 ; drop table t */',
    ],
  },
)
