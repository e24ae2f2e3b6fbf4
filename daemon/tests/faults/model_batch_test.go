package faults

import (
	"slices"

	"pgregory.net/rapid"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

func (p *modelProposal) canBeUndone() bool {
	return p.state != gate.Running && !p.redacted && slices.Contains(p.outcomes, api.CallApplied)
}

// draftUndo puts back, last call first, each value that done has set and that still stands.
func (m *model) draftUndo(agent int, done *modelProposal) (modelPayload, refusals) {
	undo := modelPayload{batch: done.current.batch, undo: true}
	if done.agent != agent {
		return undo, refusals{gate.CodeNotFound}
	} else if !done.canBeUndone() {
		return undo, refusals{gate.CodeWrongState}
	}
	for i, call := range slices.Backward(done.current.parts()) {
		if done.outcomes[i] == api.CallApplied && hasValue(call.tool) && m.stands(done, call, call.content) {
			undo.add(modelPart{tool: call.tool, content: call.before})
		}
	}
	switch {
	case undo.n > 0:
		return m.draft(done.modelRequest, undo)
	case !undo.batch && hasValue(done.current.list[0].tool):
		return undo, refusals{gate.CodeDrift}
	}
	return undo, refusals{gate.CodeInvalid}
}

// undoByOwner is held to no limit, and gets the owner's earlier undo while that is open.
func (m *model) undoByOwner(r modelRequest) (*modelProposal, refusals) {
	agent := r.undoes.agent
	payload, no := m.draftUndo(agent, r.undoes)
	p := m.latest(agent, r)
	if no == nil && (p == nil || p.closed()) {
		p = m.open(agent, r, payload)
		m.tryGrants(p)
	}
	return p, no
}

// undoCase names what an undo has done, once it has applied.
func (p *modelProposal) undoCase() string {
	who := map[bool]string{false: "the agent", true: "the owner"}[p.byOwner]
	switch {
	case !p.current.batch:
		return who + " undoes a call"
	case p.undoes.state == gate.Applied:
		return who + " undoes a whole batch"
	}
	return who + " undoes a stopped batch"
}

func (r *modelRun) proposeBatch(t *rapid.T) {
	request := modelRequest{kind: api.KindPlan, upstream: r.someUpstream(t), asked: modelPayload{batch: true}}
	for _, tool := range oneOf(t, [][]string{
		{toolSet, toolTune}, {toolSet, toolTune}, {toolTune, toolSend, toolSet}, {toolSend, toolSet, toolTune}, {toolSet, toolSend, toolSend}, {toolSet, toolTune, toolSet},
	}...) {
		// Most calls change their value.
		content := r.model.values[modelTool{request.upstream, tool}] + oneOf(t, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3)
		request.asked.add(modelPart{tool: tool, content: content % len(modelContents)})
	}
	r.mayApprove(t, r.submit(t, r.someAgent(t), request))
}

// mayApprove mostly approves a new plan at once, since few would run before they had drifted otherwise.
func (r *modelRun) mayApprove(t *rapid.T, p *modelProposal) {
	if p != nil && p.state == gate.Pending && roll(t, 6) != 1 {
		r.decideOn(t, p, gate.VerbApprove)
	}
}

// finishCall takes a running plan to the end of its next call.
func (r *modelRun) finishCall(t *rapid.T) {
	if len(r.running()) == 0 {
		return
	}
	p := oneOf(t, r.running()...)
	for index := p.call.index; p.state == gate.Running && p.call.index == index; r.settle() {
		r.advancePlan(t, p)
	}
}

// disturbBatch gets in the way of a batch that is running.
func (r *modelRun) disturbBatch(t *rapid.T) {
	for _, p := range r.model.where(func(p *modelProposal) bool { return p.state == gate.Running && p.current.batch }) {
		switch tool, how := (modelTool{p.upstream, p.current.list[p.current.n-1].tool}), roll(t, 3); {
		case how == 0 && p.call.index > 0:
			r.decideOn(t, p, gate.VerbCancel)
		case how == 1 && p.call.index > 0:
			r.restart(t)
		case hasValue(tool.tool) && (p.call.checked || how == 2):
			value, server := (r.model.values[tool]+1)%len(modelContents), r.system.servers[p.upstream]
			t.Logf("somebody else sets %v to %d", tool, value)
			r.model.values[tool] = value
			server.locked(func() { server.values[tool.tool] = value })
		}
		r.settle()
	}
}

func (r *modelRun) undo(t *rapid.T) {
	done := r.pick(t, func(p *modelProposal) bool {
		_, no := r.model.draftUndo(p.agent, p)
		return no == nil
	})
	if done == nil || done.kind != api.KindPlan {
		return
	}
	request := modelRequest{kind: api.KindPlan, upstream: done.upstream, undoes: done, byOwner: roll(t, 2) == 1}
	switch {
	case request.byOwner:
		t.Logf("the owner undoes %+v", done)
		p, no := r.model.undoByOwner(request)
		v, err := r.system.reviewer.Undo(requestCtx, gate.Target{ID: done.id, Digest: done.digest})
		wantProposal(t, p, no, v, err)
		r.mayApprove(t, p)
	case r.model.removed[done.agent] || roll(t, 10) == 1:
		r.submit(t, r.someAgent(t), request)
	default:
		r.mayApprove(t, r.submit(t, done.agent, request))
	}
}
