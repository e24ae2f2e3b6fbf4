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

// Both upstreams have one value. toolSet changes it and can be read back, and toolSend does neither.
const (
	toolSet  = "set"
	toolSend = "send"
)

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
	// sentAt is zero while the plan is still checked against the upstream.
	sentAt time.Time
	// mayRun is set while nobody knows that an unknown call has stopped.
	mayRun bool
	// awaited is set while the daemon would still hear a late answer.
	awaited bool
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

// advance takes a running plan one step on: from its check to its call, or from its call to the end given.
func (m *model) advance(p *modelProposal, end ending) {
	switch {
	case !p.call.sentAt.IsZero():
		m.finish(p, end)
	case p.tool == toolSet && m.values[p.upstream] != p.current.before:
		p.move(gate.EventFailed, gate.Failed, gate.CodeDrift)
	case end == notSent:
		p.move(gate.EventFailed, gate.Failed, gate.CodeUnavailable)
	default:
		p.call.sentAt = time.Now()
		m.effects = append(m.effects, modelRequest{p.kind, p.upstream, p.tool, p.current.content})
	}
}

func (m *model) finish(p *modelProposal, end ending) {
	if end != lostBeforeEffect {
		m.takeEffect(p)
	}
	switch {
	case end == answered:
		p.move(gate.EventApplied, gate.Applied, "")
	case end == errorAfterEffect && p.tool == toolSend:
		p.move(gate.EventFailed, gate.Failed, plan.CodeUpstreamError)
	case end == errorAfterEffect:
		// The value has changed despite the error. The server has answered, so the call is over.
		p.move(gate.EventUnknown, gate.Unknown, plan.CodeUpstreamError)
	default:
		p.lose(plan.CodeUnanswered, false)
	}
}

func (m *model) takeEffect(p *modelProposal) {
	if p.tool == toolSet {
		m.values[p.upstream] = p.current.content
	}
}

// lose ends a run with no answer. awaited is whether the connection is still there.
func (p *modelProposal) lose(code gate.Code, awaited bool) {
	p.move(gate.EventUnknown, gate.Unknown, code)
	p.call.mayRun, p.call.awaited = p.upstream == remote, p.upstream == remote && awaited
}

func (p *modelProposal) cancel() {
	if p.state == gate.Approved {
		p.decline(gate.EventRevoked, gate.Revoked)
		return
	}
	if p.move(gate.EventCancelled, gate.Running, ""); p.call.sentAt.IsZero() {
		p.move(gate.EventFailed, gate.Failed, gate.CodeCancelled)
	} else {
		p.lose(gate.CodeCancelled, true)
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
			p.lose(plan.CodeUnanswered, true)
			m.claim()
		}
	}
	m.expire(time.Now())
	m.claim()
}

func (m *model) expire(now time.Time) {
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
			p.lose(gate.CodeInterrupted, false)
		case p.state == gate.Approved && p.kind == api.KindPlan:
			p.move(gate.EventReturned, gate.Pending, gate.CodeNotStarted)
		}
	}
	m.queue = nil
}
