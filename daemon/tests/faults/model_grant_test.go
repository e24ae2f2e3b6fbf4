package faults

import (
	"slices"
	"time"

	"pgregory.net/rapid"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// modelCondition is a condition in CEL, and the same in Go.
type modelCondition struct {
	when  string
	judge func(modelPart) (holds, evaluated bool)
}

var modelConditions = []modelCondition{
	{"true", func(modelPart) (bool, bool) { return true, true }},
	{"args.value != 2", func(c modelPart) (bool, bool) { return c.content != 2, true }},
	{"args.value > before", func(c modelPart) (bool, bool) { return c.content > c.before, hasValue(c.tool) }},
	{"args.value < 2 || args.absent == 1", func(c modelPart) (bool, bool) { return true, c.content < 2 }},
}

type modelGrant struct {
	modelTool
	modelCondition
	// The gate chooses the id.
	id                      string
	agent, definition, uses int
	deadline                time.Time

	plans     []*modelProposal
	ended     gate.GrantEnd
	restarted bool
}

// modelLikeness is something that an agent has asked for, or one call of it as if that were asked for alone.
type modelLikeness struct {
	agent int
	modelRequest
}

func (p *modelProposal) likenesses(payload modelPayload, withRequest bool) (all []modelLikeness) {
	if withRequest {
		all = append(all, modelLikeness{p.agent, p.modelRequest})
	}
	for _, part := range payload.parts() {
		all = append(all, modelLikeness{p.agent, modelRequest{kind: p.kind, upstream: p.upstream, asked: single(part.tool, part.content)}})
	}
	return all
}

// object keeps grants from approving the like of p.
func (m *model) object(p *modelProposal, payload modelPayload) {
	for _, like := range p.likenesses(payload, true) {
		m.objections[like] = append(m.objections[like], p)
	}
}

// liftObjections ends the objections of some plans to the like of p. What the owner has edited away stays objected to.
func (m *model) liftObjections(p *modelProposal, of func(*modelProposal) bool) {
	for _, like := range p.likenesses(p.current, !p.edited()) {
		m.objections[like] = slices.DeleteFunc(m.objections[like], of)
	}
}

// mismatch returns why a grant does not approve a plan, or "".
func (m *model) mismatch(g *modelGrant, p *modelProposal) string {
	call := p.current.list[0]
	holds, evaluated := g.judge(call)
	switch {
	case p.state != gate.Pending:
		return "not pending"
	case g.agent != p.agent || g.modelTool != modelTool{p.upstream, call.tool} || g.definition != call.definition:
		return "another agent or tool"
	case g.ended != "" && g.ended != gate.GrantRevoked:
		return "the grant has ended"
	case !evaluated:
		return "the condition cannot be evaluated"
	case !holds:
		return "the condition is false"
	}
	for _, like := range p.likenesses(p.current, true) {
		if earlier := m.objections[like]; len(earlier) > 0 {
			return "like a plan that is " + string(earlier[0].state)
		}
	}
	switch {
	case g.ended != "":
		return "the grant was revoked"
	case p.current.batch:
		return "a batch"
	case p.byOwner:
		return "the owner's undo"
	}
	return ""
}

func (m *model) matches(g *modelGrant, p *modelProposal) bool {
	why := m.mismatch(g, p)
	if why != "" {
		m.reached["no match: "+why]++
	}
	return why == ""
}

// tryGrants gives a new plan to the grant that was last made or used, of those that match.
func (m *model) tryGrants(p *modelProposal) {
	matching := slices.DeleteFunc(slices.Clone(m.grants), func(g *modelGrant) bool { return !m.matches(g, p) })
	if len(matching) == 0 {
		return
	}
	g := matching[len(matching)-1]
	for name, met := range map[string]bool{
		"a new plan matches": true, "a plan matches several grants": len(matching) > 1, "a plan matches after a restart": g.restarted, "an agent's undo matches": p.current.undo,
	} {
		if met {
			m.reached[name]++
		}
	}
	m.use(g, p)
}

func (m *model) use(g *modelGrant, p *modelProposal) {
	m.approve(p)
	p.grant, g.plans = g, append(g.plans, p)
	m.grants = append(slices.DeleteFunc(m.grants, func(other *modelGrant) bool { return other == g }), g)
	m.endGrants(gate.GrantUsedUp, func(g *modelGrant) bool { return len(g.plans) == g.uses })
}

func (m *model) everGranted(p *modelProposal) bool {
	return slices.ContainsFunc(m.grants, func(g *modelGrant) bool { return slices.Contains(g.plans, p) })
}

func (m *model) addGrant(g *modelGrant, named []*modelProposal) {
	g.definition, m.grants = m.definitions[g.modelTool], append(m.grants, g)
	for _, p := range named {
		if m.matches(g, p) {
			m.reached["a pending plan matches"]++
			m.use(g, p)
		}
	}
}

func (m *model) endGrants(cause gate.GrantEnd, chosen func(*modelGrant) bool) (ended int) {
	for _, g := range m.grants {
		if g.ended == "" && chosen(g) {
			g.ended, ended = cause, ended+1
			m.reached["a grant ends: "+string(cause)]++
		}
	}
	return ended
}

// revokeGrants also stops what a grant that has ended already left in a queue.
func (m *model) revokeGrants(chosen func(*modelGrant) bool) (ended, stopped int) {
	queued := m.where(func(p *modelProposal) bool { return p.state == gate.Approved && p.grant != nil && chosen(p.grant) })
	for _, p := range queued {
		m.decline(p, gate.EventRevoked, gate.Revoked)
	}
	m.reached["a revocation stops a queued plan"] += len(queued)
	return m.endGrants(gate.GrantRevoked, chosen), len(queued)
}

// addGrant names some plans to approve, which need not match or be pending, and some of them by a wrong digest.
func (r *modelRun) addGrant(t *rapid.T) {
	life, name := oneOf(t, modelTTL/2, modelTTL, 3*modelTTL), oneOf(t, 0, 0, 0, 0, 1)
	g := &modelGrant{
		modelTool: modelTool{r.someUpstream(t), someTool(t)}, modelCondition: oneOf(t, modelConditions...),
		agent: r.agents[name], uses: oneOf(t, 1, 2, 3, 10), deadline: time.Now().Add(life),
	}
	var named []*modelProposal
	var targets []gate.Target
	for _, p := range r.model.where(func(p *modelProposal) bool { return p.kind == api.KindPlan && !p.closed() }) {
		switch roll(t, 6) {
		case 1:
		case 2:
			targets = append(targets, gate.Target{ID: p.id, Digest: gate.Digest(nil)})
		default:
			named, targets = append(named, p), append(targets, gate.Target{ID: p.id, Digest: p.digest})
		}
	}
	terms := gate.Terms{Agent: agentNames[name], Upstream: g.upstream, Tool: g.tool, When: g.when, Seconds: life.Seconds(), Uses: g.uses}
	t.Logf("grant %+v, and approve %v", terms, named)
	r.model.addGrant(g, named)
	got, err := r.system.reviewer.AddGrant(requestCtx, terms, targets)
	if g.id = got.ID; err != nil || got.Used != len(g.plans) || got.Ended != g.ended {
		t.Fatalf("got %+v (%v), want %+v", got, err, g)
	}
}

// proposeForGrant proposes a call of a recent grant's tool: often one of a plan that is unknown.
func (r *modelRun) proposeForGrant(t *rapid.T) {
	grants := slices.DeleteFunc(slices.Clone(r.model.grants), func(g *modelGrant) bool { return r.model.removed[g.agent] })
	if len(grants) == 0 {
		return
	}
	g, contents := oneOf(t, grants[max(len(grants)-2, 0):]...), slices.Clone(modelContents)
	for _, p := range r.model.where(func(p *modelProposal) bool {
		return p.agent == g.agent && p.upstream == g.upstream && p.state == gate.Unknown
	}) {
		for _, call := range p.current.parts() {
			if call.tool == g.tool {
				contents = append(contents, call.content, call.content)
			}
		}
	}
	r.submit(t, g.agent, modelRequest{kind: api.KindPlan, upstream: g.upstream, asked: single(g.tool, oneOf(t, contents...))})
}

func (r *modelRun) revokeGrants(t *rapid.T) {
	var id string
	if n := len(r.model.grants); n > 0 && roll(t, 4) > 0 {
		id = oneOf(t, r.model.grants[max(n-3, 0):]...).id
	}
	t.Logf("revoke the grant %q", id)
	wantEnded, wantStopped := r.model.revokeGrants(func(g *modelGrant) bool { return id == "" || g.id == id })
	if ended, stopped, err := r.system.reviewer.RevokeGrants(id); err != nil || len(ended) != wantEnded || len(stopped) != wantStopped {
		t.Fatalf("ended %d grants and stopped %d plans (%v), want %d and %d", len(ended), len(stopped), err, wantEnded, wantStopped)
	}
}

// changeTool switches between two definitions, since a grant must stay ended when its tool is changed back.
func (r *modelRun) changeTool(t *rapid.T) {
	tool := modelTool{r.someUpstream(t), someTool(t)}
	t.Logf("the definition of %v changes", tool)
	r.model.definitions[tool] ^= 1
	r.model.endGrants(gate.GrantToolChanged, func(g *modelGrant) bool { return g.modelTool == tool })
	server := r.system.servers[tool.upstream]
	server.locked(func() { server.definitions[tool.tool] ^= 1 })
	r.system.gate.CheckGrants() // The daemon does this when it learns of the change.
}
