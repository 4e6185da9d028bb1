// Gives a database a long history, by copying its one real hold and that hold's event.

/** One a second, up to now. A tenth stay pending, a tenth are rejected, and the rest ran. One in 5,000 reported no outcome. */
export function fillApprovals(sql, count) {
  return sql`insert into approvals (id, workspace_id, agent, call_hash, intent_hash, has_call_id, args_hash,
      bound, tool, rule, reason_code, ruling, terms, policy_version, created_at, expires_at, deadline, state, claimed_at, settled_at, outcome_status, outcome_at)
    select left(md5(n::text), 24), workspace_id, 'agent-' || n % 199, md5(n::text) || md5('a'), md5(n::text) || md5('b'),
      false, args_hash, bound, tool, rule, reason_code, ruling, terms, policy_version,
      now() - make_interval(secs => ${count}::int - n), expires_at, deadline,
      case n % 10 when 0 then 'pending' when 1 then 'rejected' else 'approved' end,
      case when n % 10 > 1 then now() end, case when n % 10 > 0 then now() end,
      case when n % 10 > 1 and n % 5000 <> 2 then 'succeeded' end, case when n % 10 > 1 then now() end
    from approvals, generate_series(1, ${count}::int) n`
}

/** One a second, up to now. The first ten are denials of a rare agent's rare tool. */
export function fillEvents(sql, count) {
  return sql`with added as (
      insert into events (workspace_id, at, type, call, actor, agent, tool, verdict, detail)
      select workspace_id, now() - make_interval(secs => ${count}::int - n), type,
        left(md5(n::text), 24), actor, case when n <= 10 then 'rare-agent' else 'agent-' || n % 199 end,
        case when n <= 10 then 'rare.tool' else 'tool.' || n % 20 end, case when n <= 10 then 'deny' else 'allow' end, detail
      from events, generate_series(1, ${count}::int) n where type = 'evaluated' returning workspace_id, seq)
    insert into links select workspace_id, (select max(position) from links) + row_number() over (order by seq), seq, '' from added`
}
