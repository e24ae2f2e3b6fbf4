package faults

import (
	"slices"
	"time"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// The model is the lifecycle as the manual words it. It shares only names with the gate.

const (
	modelTTL        = time.Hour
	modelMaxPending = 3
)

type modelProposal struct {
	id, digest string
	// submitted is the first digest, once there has been an edit.
	submitted string
	agent     int
	kind      gate.KindName
	// asked is the content as submitted, content as it stands, and before a plan's value before.
	asked, content, before int
	state                  gate.State
	deadline, turnedDown   time.Time
	written                bool
}

type modelKey struct {
	agent int
	key   string
}

type model struct {
	all            []*modelProposal
	keys           map[modelKey]*modelProposal
	value, effects int
}

// modelGrounds are the codes that a call may be refused with. If there is none it must succeed.
type modelGrounds []gate.Code

func (g *modelGrounds) add(applies bool, code gate.Code) {
	if applies {
		*g = append(*g, code)
	}
}

func (m *model) expire() {
	for _, p := range m.all {
		open := p.state == gate.Pending || p.state == gate.Approved && p.kind == api.KindDocument
		if open && !time.Now().Before(p.deadline) {
			p.state = gate.Expired
		}
	}
}

func (m *model) fails(kind gate.KindName, content int) bool {
	return kind == api.KindDocument && content == 0 || kind == api.KindPlan && content == m.value
}

func (m *model) propose(agent int, kind gate.KindName, content int, key string) (p *modelProposal, no modelGrounds) {
	if p = m.keys[modelKey{agent, key}]; p != nil {
		no.add(p.kind != kind || p.asked != content, gate.CodeConflict)
		return p, no
	}
	pending := 0
	for _, earlier := range m.all {
		if earlier.agent == agent && earlier.state == gate.Pending {
			pending++
		}
		if earlier.agent == agent && earlier.kind == kind && earlier.asked == content {
			p = earlier
		}
	}
	repeat := p != nil && (kind == api.KindDocument || p.state == gate.Pending || p.state == gate.Unknown || time.Since(p.turnedDown) < modelTTL)
	if !repeat {
		no.add(m.fails(kind, content), gate.CodeChecksFailed)
		if no.add(pending >= modelMaxPending, gate.CodeLimit); no != nil {
			return nil, no
		}
		p = &modelProposal{agent: agent, kind: kind, asked: content, content: content, before: m.value, state: gate.Pending, deadline: time.Now().Add(modelTTL)}
		m.all = append(m.all, p)
	}
	if key != "" {
		m.keys[modelKey{agent, key}] = p
	}
	return p, nil
}

// modelNeeds is the state that each of the owner's verbs starts from.
var modelNeeds = map[string]gate.State{
	"approve": gate.Pending, "edit": gate.Pending, "reject": gate.Pending, "revoke": gate.Approved,
	"renew": gate.Expired, "reconcile": gate.Unknown, "abandon": gate.Unknown,
}

func (m *model) decide(p *modelProposal, verb string, rightDigest bool, edit int, fault modelFault) (no modelGrounds) {
	no.add(!rightDigest, gate.CodeConflict)
	no.add(p.state != modelNeeds[verb], gate.CodeWrongState)
	no.add(slices.Contains([]string{"revoke", "renew"}, verb) && p.kind != api.KindDocument, gate.CodeWrongState)
	no.add(verb == "edit" && m.fails(p.kind, edit), gate.CodeChecksFailed)
	stands := p.written || p.kind == api.KindPlan && m.value == p.content
	if no.add(verb == "reconcile" && !stands, gate.CodeConflict); no != nil {
		return no
	}
	switch verb {
	case "edit":
		p.content, p.before, p.turnedDown = edit, m.value, time.Now()
		fallthrough
	case "approve":
		if p.state = gate.Approved; p.kind == api.KindPlan {
			m.carry(p, fault)
		}
	case "reject":
		p.state, p.turnedDown = gate.Rejected, time.Now()
	case "abandon":
		p.state, p.turnedDown = gate.Abandoned, time.Now()
	case "revoke":
		p.state = gate.Revoked
	case "renew":
		p.state, p.deadline = gate.Pending, time.Now().Add(modelTTL)
	case "reconcile":
		p.state = modelDone[p.kind]
	}
	return nil
}

var modelDone = map[gate.KindName]gate.State{api.KindDocument: gate.Exported, api.KindPlan: gate.Applied}

func (m *model) export(p *modelProposal, agent int, fault modelFault) modelGrounds {
	switch {
	case agent != p.agent:
		return modelGrounds{gate.CodeNotFound}
	case p.kind != api.KindDocument:
		return modelGrounds{gate.CodeInvalid}
	case p.state == gate.Approved:
		m.carry(p, fault)
	case p.state != gate.Exported:
		return modelGrounds{gate.CodeWrongState}
	}
	return nil
}

func (m *model) carry(p *modelProposal, fault modelFault) {
	if p.kind == api.KindPlan && p.before != m.value {
		p.state = gate.Failed
		return
	}
	m.effects++
	if p.state = gate.Unknown; fault == modelNoFault {
		p.state = modelDone[p.kind]
	}
	switch {
	case fault == modelNoEffect:
	case p.kind == api.KindPlan:
		m.value = p.content
	default:
		p.written = true
	}
}
