package faults

import (
	"slices"
	"time"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
	"agentapprovals/gate/plan"
)

// modelCallTimeout is longer than a lifetime, so that a plan can expire behind a running one.
const modelCallTimeout = modelTTL * 3 / 2

// The gate can stop a call to the local upstream, and cannot stop one to the remote upstream.
const (
	local  = "local"
	remote = "remote"
)

// On each upstream, toolSet and toolTune change a value each, which can be read back and undone. toolSend does none of that.
const (
	toolSet  = "set"
	toolTune = "tune"
	toolSend = "send"
)

func hasValue(tool string) bool { return tool == toolSet || tool == toolTune }

// ending is how a call or an export ends.
type ending string

const (
	answered         ending = "an effect and an answer"
	notSent          ending = "never sent"
	lostBeforeEffect ending = "no effect and no answer"
	lostAfterEffect  ending = "an effect and no answer"
	errorAfterEffect ending = "an effect and an error"
	powerFails       ending = "an effect, then the power fails"
)

// modelCall is how far a claimed plan has come.
type modelCall struct {
	// checked is set once all the calls of a batch have been held against the upstream.
	checked bool
	// index is the call whose turn it is.
	index int
	// sentAt is zero while that call is still checked against the upstream.
	sentAt time.Time
	// mayRun is set while nobody knows that an unknown call has stopped.
	mayRun bool
	// awaited is set while the daemon would still hear a late answer.
	awaited bool
}

func (m *model) approveByHand(p *modelProposal) {
	m.approve(p)
	m.liftObjections(p, func(*modelProposal) bool { return true })
}

func (m *model) approve(p *modelProposal) {
	if p.move(gate.EventApproved, gate.Approved, ""); p.kind == api.KindPlan {
		m.queue = append(m.queue, p)
	}
}

func (p *modelProposal) holdsUpstream() bool {
	return p.state == gate.Running || p.state == gate.Unknown && p.call.mayRun
}

// claim gives each upstream that is free to the plan that was approved first.
func (m *model) claim() {
	for _, p := range m.queue {
		busy := slices.ContainsFunc(m.all, func(other *modelProposal) bool { return other.upstream == p.upstream && other.holdsUpstream() })
		if p.state == gate.Approved && !busy {
			p.move(gate.EventClaimed, gate.Running, "")
		}
	}
	m.queue = slices.DeleteFunc(m.queue, func(p *modelProposal) bool { return p.state != gate.Approved })
}

// advance takes a running plan one step on: from a batch's first check to its first call, from a call's check
// to the call, or from the call to the end given.
func (m *model) advance(p *modelProposal, end ending) {
	call := p.current.list[p.call.index]
	drifted := func(call modelPart) bool { return !m.stands(p, call, call.before) }
	switch {
	case p.current.batch && !p.call.checked:
		if p.call.checked = true; slices.ContainsFunc(p.current.parts(), drifted) {
			m.reached["a batch drifts before its first call"]++
			m.conclude(p, api.CallNotMade, gate.Failed, gate.CodeDrift)
		}
	case !p.call.sentAt.IsZero():
		m.finish(p, end)
	case drifted(call):
		m.conclude(p, api.CallNotMade, gate.Failed, gate.CodeDrift)
	case end == notSent:
		m.conclude(p, api.CallNotMade, gate.Failed, gate.CodeUnavailable)
	default:
		p.call.sentAt = time.Now()
		m.effects = append(m.effects, modelEffect{modelTool{p.upstream, call.tool}, call.content})
	}
}

func (m *model) finish(p *modelProposal, end ending) {
	if end != lostBeforeEffect {
		m.takeEffect(p)
	}
	switch {
	case end == answered && p.call.index+1 < p.current.n:
		p.move(gate.EventProgressed, gate.Running, "")
		p.outcomes, p.call = append(p.outcomes, api.CallApplied), modelCall{checked: true, index: p.call.index + 1}
	case end == answered:
		m.conclude(p, api.CallApplied, gate.Applied, "")
	case end == errorAfterEffect && !hasValue(p.current.list[p.call.index].tool):
		m.conclude(p, api.CallFailed, gate.Failed, plan.CodeUpstreamError)
	case end == errorAfterEffect:
		// The value has changed despite the error. The server has answered, so the call is over.
		m.conclude(p, api.CallUnknown, gate.Unknown, plan.CodeUpstreamError)
	default:
		m.lose(p, plan.CodeUnanswered, false)
	}
}

// conclude ends a run at the call whose turn it is. No later call is made.
func (m *model) conclude(p *modelProposal, outcome api.CallState, state gate.State, code gate.Code) {
	if p.kind == api.KindPlan {
		p.outcomes = append(append(p.outcomes, outcome), slices.Repeat([]api.CallState{api.CallNotMade}, p.current.n-p.call.index-1)...)
	}
	switch {
	case p.current.batch && state == gate.Applied:
		m.reached["a batch applies"]++
	case p.call.index > 0:
		m.reached["a batch stops after a call: "+string(code)]++
	}
	if p.call.index+1 < p.current.n && outcome == api.CallFailed {
		m.reached["a call fails with more to come"]++
	}
	if p.current.undo && state == gate.Applied {
		m.reached[p.undoCase()]++
	}
	if state == gate.Unknown {
		m.object(p, p.current)
	} else if p.partlyApplied() {
		code = plan.CodePartial
	}
	p.move(gate.EventType(state), state, code)
}

func (p *modelProposal) partlyApplied() bool {
	return slices.Contains(p.outcomes, api.CallApplied) && slices.ContainsFunc(p.outcomes, func(o api.CallState) bool { return o != api.CallApplied })
}

func (m *model) takeEffect(p *modelProposal) {
	if call := p.current.list[p.call.index]; hasValue(call.tool) {
		m.values[modelTool{p.upstream, call.tool}] = call.content
	}
}

// lose ends a run with no answer. awaited is whether the connection is still there.
func (m *model) lose(p *modelProposal, code gate.Code, awaited bool) {
	m.conclude(p, api.CallUnknown, gate.Unknown, code)
	p.call.mayRun, p.call.awaited = p.upstream == remote, p.upstream == remote && awaited
}

func (m *model) cancel(p *modelProposal) {
	if p.state == gate.Approved {
		m.decline(p, gate.EventRevoked, gate.Revoked)
		return
	}
	m.object(p, p.current)
	if p.move(gate.EventCancelled, gate.Running, ""); p.call.sentAt.IsZero() {
		m.conclude(p, api.CallNotMade, gate.Failed, gate.CodeCancelled)
	} else {
		m.lose(p, gate.CodeCancelled, true)
	}
}

// finishLate is the end of a call that went on after the gate had given it up.
func (m *model) finishLate(p *modelProposal) {
	if m.takeEffect(p); p.call.awaited {
		p.move(gate.EventStopped, gate.Unknown, p.code)
		p.call.mayRun = false
	}
}

// passTime brings the model up to the present while the daemon runs.
func (m *model) passTime() {
	calls := m.where(func(p *modelProposal) bool { return p.state == gate.Running && !p.call.sentAt.IsZero() })
	slices.SortFunc(calls, func(a, b *modelProposal) int { return a.call.sentAt.Compare(b.call.sentAt) })
	for _, p := range calls {
		if timeout := p.call.sentAt.Add(modelCallTimeout); !timeout.After(time.Now()) {
			m.expire(timeout)
			m.lose(p, plan.CodeUnanswered, true)
			m.claim()
		}
	}
	m.expire(time.Now())
	m.claim()
}

func (m *model) expire(now time.Time) {
	m.endGrants(gate.GrantExpired, func(g *modelGrant) bool { return !now.Before(g.deadline) })
	for _, p := range m.all {
		if p.canExpire() && !now.Before(p.deadline) {
			p.move(gate.EventExpired, gate.Expired, "")
		}
	}
}

// start is what the daemon does with the work that its last run left.
func (m *model) start() {
	m.expire(time.Now())
	for _, p := range m.all {
		switch p.call.awaited = false; {
		case p.state == gate.Running:
			m.lose(p, gate.CodeInterrupted, false)
		case p.state == gate.Approved && p.kind == api.KindPlan:
			p.move(gate.EventReturned, gate.Pending, gate.CodeNotStarted)
			if p.grant != nil {
				m.reached["a start returns a plan that a grant queued"]++
			}
			p.grant = nil
		}
	}
	for _, g := range m.grants {
		g.restarted = true
	}
	m.queue = nil
}

// restore is a start from a backup. Anything may have happened since that was taken, so nothing stays ready to happen.
func (m *model) restore() {
	m.endGrants(gate.GrantRestored, func(*modelGrant) bool { return true })
	for _, p := range m.all {
		if p.canExpire() {
			p.move(gate.EventExpired, gate.Expired, gate.CodeRestored)
		} else if p.state == gate.Running {
			m.lose(p, gate.CodeInterrupted, false)
			for i := p.call.index; i < p.current.n; i++ {
				p.outcomes[i] = api.CallUnknown
			}
		}
	}
	m.start()
}
