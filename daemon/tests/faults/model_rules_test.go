package faults

import (
	"fmt"
	"slices"
	"time"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// The model is the lifecycle as the manual describes it. It shares only names with the gate.
// This file has what agents and the owner can ask for, and model_queue_test.go has what the daemon does by itself.

const (
	modelTTL        = time.Hour
	modelMaxPending = 3
)

// modelRequest is what an agent asks for. Two that are equal are the same request.
type modelRequest struct {
	kind gate.KindName
	// upstream and tool are set for a plan.
	upstream, tool string
	content        int
}

// modelPayload is what a decision is about: the content and, for a plan, the value before.
type modelPayload struct{ content, before int }

type modelProposal struct {
	modelRequest
	agent             int
	original, current modelPayload
	// The gate chooses these, and the test copies them from its answers.
	id, digest, originalDigest string

	state gate.State
	code  gate.Code
	steps []gate.EventType

	deadline, declinedAt, editedAt time.Time
	written, redacted              bool
	call                           modelCall
}

func (p *modelProposal) String() string {
	return fmt.Sprintf("%s %v of agent %d, %s %s after %v", p.id, p.modelRequest, p.agent, p.state, p.code, p.steps)
}

func (p *modelProposal) move(event gate.EventType, to gate.State, code gate.Code) {
	p.steps, p.state, p.code = append(p.steps, event), to, code
}

func (p *modelProposal) edited() bool { return p.current != p.original }

// canExpire is true until a proposal is answered, and then for as long as the gate has yet to carry it out.
func (p *modelProposal) canExpire() bool {
	return p.state == gate.Pending || p.state == gate.Approved && p.kind != api.KindCheckpoint
}

func (p *modelProposal) closed() bool {
	return !p.canExpire() && p.state != gate.Running && p.state != gate.Unknown
}

// answersRepeats reports whether the same request gets p again, in place of a new proposal.
func (p *modelProposal) answersRepeats() bool {
	switch {
	case p.redacted && p.state == gate.Expired:
		return false
	case p.kind == api.KindDocument || !p.closed():
		return true
	}
	return time.Since(p.declinedAt) < modelTTL || p.edited() && time.Since(p.editedAt) < modelTTL
}

type modelKey struct {
	agent int
	key   string
}

type model struct {
	all     []*modelProposal
	keys    map[modelKey]*modelProposal
	removed map[int]bool
	// queue holds the approved plans of every upstream, in the order of their approvals.
	queue  []*modelProposal
	values map[string]int
	// effects lists each call that was sent and each export that was attempted.
	effects []modelRequest
}

func newModel() *model {
	return &model{keys: map[modelKey]*modelProposal{}, removed: map[int]bool{}, values: map[string]int{}}
}

// refusals are the codes that a request may be refused with. If there is none it must succeed.
type refusals []gate.Code

func (r *refusals) add(applies bool, code gate.Code) {
	if applies {
		*r = append(*r, code)
	}
}

// draft returns the payload that r would have now with this content, and whether that passes its checks.
func (m *model) draft(r modelRequest, content int) (modelPayload, bool) {
	if r.tool == toolSet {
		return modelPayload{content, m.values[r.upstream]}, content != m.values[r.upstream]
	}
	return modelPayload{content: content}, r.kind != api.KindDocument || content != 0
}

func (m *model) where(keep func(*modelProposal) bool) []*modelProposal {
	return slices.DeleteFunc(slices.Clone(m.all), func(p *modelProposal) bool { return !keep(p) })
}

// latest returns the agent's last proposal of this request, or nil.
func (m *model) latest(agent int, r modelRequest) *modelProposal {
	for _, p := range slices.Backward(m.all) {
		if p.agent == agent && p.modelRequest == r {
			return p
		}
	}
	return nil
}

func (m *model) propose(agent int, r modelRequest, key string) (p *modelProposal, no refusals) {
	if p = m.keys[modelKey{agent, key}]; p != nil {
		no.add(p.modelRequest != r, gate.CodeConflict)
		return p, no
	}
	if p = m.latest(agent, r); p == nil || !p.answersRepeats() {
		payload, passes := m.draft(r, r.content)
		pending := m.where(func(p *modelProposal) bool { return p.agent == agent && p.state == gate.Pending })
		no.add(!passes, gate.CodeChecksFailed)
		if no.add(len(pending) >= modelMaxPending, gate.CodeLimit); no != nil {
			return nil, no
		}
		p = &modelProposal{modelRequest: r, agent: agent, original: payload, current: payload, deadline: time.Now().Add(modelTTL)}
		p.move(gate.EventProposed, gate.Pending, "")
		m.all = append(m.all, p)
	}
	// A redacted proposal stores nothing more, not even a key.
	if key != "" && !p.redacted {
		m.keys[modelKey{agent, key}] = p
	}
	return p, nil
}

func (m *model) withdraw(p *modelProposal) refusals {
	switch {
	case p.kind == api.KindDocument:
		return refusals{gate.CodeInvalid}
	case p.state == gate.Pending:
		p.move(gate.EventWithdrawn, gate.Withdrawn, "")
	case p.state != gate.Withdrawn:
		return refusals{gate.CodeWrongState}
	}
	return nil
}

func (m *model) export(p *modelProposal, end ending) refusals {
	switch {
	case p.kind != api.KindDocument:
		return refusals{gate.CodeInvalid}
	case p.redacted || p.state != gate.Approved && p.state != gate.Exported:
		return refusals{gate.CodeWrongState}
	case p.state == gate.Exported:
		return nil
	}
	p.move(gate.EventClaimed, gate.Running, "")
	m.effects, p.written = append(m.effects, modelRequest{kind: p.kind, content: p.current.content}), end != lostBeforeEffect
	switch end {
	case answered:
		p.move(gate.EventExported, gate.Exported, "")
	case powerFails: // It is still running when the daemon starts again.
	default:
		p.move(gate.EventUnknown, gate.Unknown, "")
	}
	return nil
}

// decision is one of the owner's commands.
type decision struct {
	verb gate.Verb
	// content is that of an edit, and as is the outcome that the owner states.
	content int
	as      gate.State
}

// applies reports whether a verb is meant for a proposal of p's kind and state.
func (p *modelProposal) applies(verb gate.Verb) bool {
	switch verb {
	case gate.VerbRevoke:
		return p.state == gate.Approved && p.kind != api.KindCheckpoint
	case gate.VerbCancel:
		return p.kind == api.KindPlan && (p.state == gate.Approved || p.state == gate.Running)
	case gate.VerbRenew:
		return p.state == gate.Expired && !p.redacted
	case gate.VerbReconcile, gate.VerbAbandon:
		return p.state == gate.Unknown
	case gate.VerbRedact:
		return p.closed()
	}
	return p.state == gate.Pending
}

func (m *model) decide(p *modelProposal, d decision) refusals {
	if !p.applies(d.verb) {
		return refusals{gate.CodeWrongState}
	}
	switch d.verb {
	case gate.VerbEdit:
		payload, passes := m.draft(p.modelRequest, d.content)
		if !passes {
			return refusals{gate.CodeChecksFailed}
		}
		p.current, p.editedAt = payload, time.Now()
		p.move(gate.EventEdited, gate.Pending, "")
		m.approve(p)
	case gate.VerbApprove:
		m.approve(p)
	case gate.VerbReject:
		p.decline(gate.EventRejected, gate.Rejected)
	case gate.VerbRevoke:
		p.decline(gate.EventRevoked, gate.Revoked)
	case gate.VerbAbandon:
		p.move(gate.EventAbandoned, gate.Abandoned, p.code)
		p.declinedAt = time.Now()
	case gate.VerbCancel:
		p.cancel()
	case gate.VerbRedact:
		p.redact()
	case gate.VerbRenew:
		return m.renew(p)
	case gate.VerbReconcile:
		return m.reconcile(p, d.as)
	}
	return nil
}

func (p *modelProposal) decline(event gate.EventType, to gate.State) {
	p.move(event, to, "")
	p.declinedAt = time.Now()
}

func (p *modelProposal) redact() {
	if !p.redacted {
		p.move(gate.EventRedacted, p.state, p.code)
		p.redacted = true
	}
}

// renew reads a plan's value before again. Of several proposals of one request only the last can be
// renewed, so that the request is never open twice.
func (m *model) renew(p *modelProposal) (no refusals) {
	payload, passes := m.draft(p.modelRequest, p.current.content)
	no.add(m.removed[p.agent], gate.CodeWrongState)
	no.add(!passes, gate.CodeChecksFailed)
	if no.add(m.latest(p.agent, p.modelRequest) != p, gate.CodeConflict); no != nil {
		return no
	}
	if !p.edited() {
		p.original, p.originalDigest = payload, ""
	}
	p.current, p.deadline = payload, time.Now().Add(modelTTL)
	p.move(gate.EventRenewed, gate.Pending, "")
	return nil
}

// reconcile takes the owner's word only where the gate cannot read the destination back.
func (m *model) reconcile(p *modelProposal, as gate.State) refusals {
	switch {
	case as != "" && p.tool != toolSend:
		return refusals{gate.CodeInvalid}
	case as != "":
		p.move(gate.EventReconciled, as, gate.CodeOwnersWord)
	case p.written || p.tool == toolSet && m.values[p.upstream] == p.current.content:
		p.move(gate.EventReconciled, doneState(p.kind), "")
	default:
		return refusals{gate.CodeConflict}
	}
	return nil
}

func (m *model) removeAgent(agent int) {
	m.removed[agent] = true
	for _, p := range m.where(func(p *modelProposal) bool { return p.agent == agent && p.canExpire() }) {
		if p.state == gate.Pending {
			p.decline(gate.EventRejected, gate.Rejected)
		} else {
			p.decline(gate.EventRevoked, gate.Revoked)
		}
	}
}
