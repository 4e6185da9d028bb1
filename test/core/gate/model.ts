// The gate as the manual describes it, for one agent and one tool, in minutes. A second agent only spends
// from the limit. It shares no code with the gate.
export const [EXPIRES_IN, USE_WITHIN, COOLDOWN, WINDOW, STANDING] = [60, 15, 5, 30, 10]
export const [MAX_PENDING, LIMIT, STANDING_CALLS] = [3, 2, 2]

export function createModel(firstPolicy) {
  let [policy, now, isStopped] = [firstPolicy, 0, false]
  const approvals = []
  const spent = { own: [], other: [], workspace: [] }

  /** Over 100 is denied or held, over 10 is held, and the rest runs within a limit. */
  function ruleOf({ amount }) {
    const name = amount > 100 ? 'large' : amount > 10 ? 'usual' : 'small'
    const verdict = { large: policy.large, usual: 'pending_approval', small: 'allow' }[name]
    const quorum = name === 'usual' ? policy.quorum : 1
    return {
      name,
      verdict,
      quorum,
      terms: `${name} ${verdict} ${quorum} ${name === 'small' && policy.across}`,
      hasStanding: name === 'usual' && quorum === 1,
    }
  }
  const isSame = (a, b) => a.amount === b.amount && a.call_id === b.call_id
  const isOpen = ({ state }) => state === 'pending' || state === 'approved'
  const ofCall = (call, fits) => approvals.findLast((each) => isSame(each.call, call) && fits(each))
  const ranAlready = (call) => call.call_id && ofCall(call, ({ state }) => state === 'claimed')
  const rejectionOf = (call) =>
    approvals.find(
      (each) =>
        each.state === 'rejected' &&
        each.call.amount === call.amount &&
        ((call.call_id && isSame(each.call, call)) || now - each.decidedAt < COOLDOWN),
    )

  function hold(call, quorum = ruleOf(call).quorum, rule = ruleOf(call)) {
    const approval = {
      call,
      rule,
      terms: ruleOf(call).terms,
      quorum,
      state: 'pending',
      votes: new Set(),
      deadline: now + EXPIRES_IN,
    }
    return approvals[approvals.push(approval) - 1]
  }

  function vote(approval, person) {
    approval.votes.add(person)
    if (approval.votes.size >= approval.quorum)
      Object.assign(approval, { state: 'approved', deadline: now + USE_WITHIN })
  }

  function spend(who) {
    const uses = spent[policy.across === 'workspace' ? 'workspace' : who]
    return uses.filter((at) => now - at < WINDOW).length < LIMIT && uses.push(now)
  }

  function propose(call, isReplay = false) {
    if (isStopped) return 'stopped'
    const rule = ruleOf(call)
    if (ranAlready(call)) return 'already ran'
    if (rule.verdict === 'deny' && !policy.shadow) return 'policy_denied'
    const open = ofCall(call, isOpen)
    if (open) return `held ${approvals.indexOf(open)}`
    if (rejectionOf(call)) return 'approval_rejected'
    if (!isReplay) {
      if (rule.verdict === 'allow' && spend('own')) return 'allow'
      if (policy.shadow) return 'audit'
      const granted = approvals.find(
        ({ standing, terms }) => standing?.left && now < standing.until && terms === rule.terms,
      )
      const wasRejected = approvals.some(
        (each) => each.state === 'rejected' && each.call.amount === call.amount,
      )
      if (granted && !wasRejected && !ofCall(call, ({ state }) => state === 'claimed')) {
        granted.standing.left--
        hold(call).state = 'claimed'
        return 'notify'
      }
    }
    if (approvals.filter(isOpen).length >= MAX_PENDING) return 'too_many_pending'
    return `held ${approvals.indexOf(hold(call))}`
  }

  function resubmit(call, approval) {
    if (isStopped) return 'stopped'
    const { state } = approval
    if (!isSame(call, approval.call)) {
      if (isOpen(approval)) approval.state = 'cancelled'
      const answer = propose(call)
      if (answer === 'too_many_pending') approval.state = state
      return answer
    }
    if (state === 'claimed') return propose(call, true)
    if (approval.lostItsTerms) return propose(call)
    if (state === 'pending') return `held ${approvals.indexOf(approval)}`
    if (state !== 'approved') return `approval_${state}`
    approval.state = 'claimed'
    return 'allow'
  }

  function decide(approval, person, { decision, amount, standing }) {
    if (approval.state !== 'pending') return 'ignored'
    if (amount !== undefined) {
      const call = { ...approval.call, amount }
      const rule = ruleOf(call)
      const isEditable = approval.rule.name === 'usual' && ruleOf(approval.call).name === 'usual'
      const isBarred =
        rule.verdict === 'deny' || ranAlready(call) || ofCall(call, isOpen) || rejectionOf(call)
      if (!isEditable || isBarred) return 'invalid_request'
      Object.assign(approval, { state: 'rejected', decidedAt: now })
      vote(rule.verdict === 'allow' ? hold(call, approval.quorum, approval.rule) : hold(call), person)
    } else if (decision === 'rejected') Object.assign(approval, { state: 'rejected', decidedAt: now })
    else if (standing && !(approval.rule.hasStanding && ruleOf(approval.call).hasStanding))
      return 'invalid_request'
    else if (approval.votes.has(person)) return 'ignored'
    else {
      vote(approval, person)
      if (standing) approval.standing = { left: STANDING_CALLS, until: now + STANDING }
    }
    return 'applied'
  }

  return {
    ...{ approvals, propose, resubmit, decide },
    proposeAsOther: () => (spend('other') ? 'runs' : 'is over'),
    toggleStop() {
      isStopped = !isStopped
      for (const approval of approvals) {
        if (isOpen(approval)) approval.state = 'cancelled'
        approval.standing = undefined
      }
    },
    withdraw(approval) {
      if (isOpen(approval)) approval.state = 'cancelled'
    },
    setPolicy(next) {
      policy = next
      for (const approval of approvals.filter(({ call, terms }) => ruleOf(call).terms !== terms)) {
        if (isOpen(approval)) Object.assign(approval, { state: 'cancelled', lostItsTerms: true })
        approval.standing = undefined
      }
    },
    wait(minutes) {
      now += minutes
      for (const approval of approvals)
        if (isOpen(approval) && approval.deadline <= now) approval.state = 'expired'
    },
  }
}
