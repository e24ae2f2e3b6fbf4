package faults

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

// This test is not parallel. It holds the database's lock in the test's own process, and a child
// that another test forks would share that lock until its exec.
func TestTheGateAgreesWithAModelOfTheLifecycle(t *testing.T) {
	for name, value := range map[string]any{"seed": seed(t), "steps": 120, "nofailfile": true, "shrinktime": "10s"} {
		dt.Must(t, flag.Set("rapid."+name, fmt.Sprint(value)))
	}
	// The test brings its own power failures, so it need not wait for a disk.
	dir, err := os.MkdirTemp("/dev/shm", "aa-model")
	dt.Must(t, err)
	defer os.RemoveAll(dir)
	reached := map[string]int{}
	for f, runs := range [...]int{onLifecycle: 28, onGrants: 10, onBatches: 8} {
		dt.Must(t, flag.Set("rapid.checks", fmt.Sprint(runs*scale(1, 40))))
		rapid.Check(t, func(t *rapid.T) {
			rapid.SyncTest(t, func(t *rapid.T) { runModel(t, dir, focus(f), reached) })
		})
		verifyLog(t, dir)
	}
	t.Logf("cases reached: %v", reached)
	for _, wanted := range wantedCases {
		if reached[wanted] == 0 {
			t.Errorf("no run reached the case %q, so the weights in act need adjusting", wanted)
		}
	}
}

// runModel is one run, from an empty gate. It leaves the gate's files in dir.
func runModel(t *rapid.T, dir string, f focus, reached map[string]int) {
	check(t, errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)))
	r := &modelRun{model: newModel(reached), system: newSystem(t, dir), focus: f, reviewed: map[*modelProposal]int{}}
	defer r.system.crash(t)
	for i, name := range agentNames {
		r.agents[i] = r.system.addAgent(t, name)
	}
	t.Repeat(map[string]func(*rapid.T){"act": r.act, "": r.compare})
	r.compareLogs(t)
	r.compareGrantEvents(t)
	for _, p := range r.model.all {
		for _, step := range p.steps {
			reached[fmt.Sprint(p.kind, " ", step)]++
		}
	}
}

var wantedCases = []string{
	"document exported", "document reconciled", "plan returned", "plan stopped", "plan cancelled", "plan withdrawn", "plan revoked", "plan renewed", "plan reconciled", "plan redacted",

	"a new plan matches", "a pending plan matches", "a plan matches after a restart", "a plan matches several grants", "an agent's undo matches",
	"no match: the condition is false", "no match: the condition cannot be evaluated", "no match: the grant was revoked", "no match: a batch",
	"no match: the owner's undo", "no match: like a plan that is rejected", "no match: like a plan that is unknown",
	"a revocation stops a queued plan", "a start returns a plan that a grant queued",
	"a grant ends: " + string(gate.GrantUsedUp), "a grant ends: " + string(gate.GrantExpired), "a grant ends: " + string(gate.GrantRevoked),
	"a grant ends: " + string(gate.GrantAgentRemoved), "a grant ends: " + string(gate.GrantToolChanged), "a grant ends: " + string(gate.GrantRestored),

	"a batch applies", "a batch drifts before its first call", "a call fails with more to come", "a batch stops after a call: drift",
	"a batch stops after a call: upstream_error", "a batch stops after a call: unanswered", "a batch stops after a call: cancelled",
	"a batch stops after a call: interrupted",
	"the agent undoes a call", "the agent undoes a whole batch", "the agent undoes a stopped batch",
	"the owner undoes a call", "the owner undoes a whole batch", "the owner undoes a stopped batch",
}

// focus is what a run does most. With one mix of all, a run would seldom get far into any.
type focus int

const (
	onLifecycle focus = iota
	onGrants
	onBatches
)

var agentNames = [2]string{"first", "second"}

// modelRun does the same to the model and to the system.
type modelRun struct {
	model  *model
	system *system
	// agents are the numbers of those that have the agentNames now.
	agents [2]int
	focus  focus
	// reviewed holds how many steps each plan had taken when its review was last compared.
	reviewed map[*modelProposal]int
}

// roll draws a number below n. rapid favours small numbers, which would undo the weights below.
func roll(t *rapid.T, n int) int {
	return int(rapid.Uint64().Draw(t, "roll") * 0x9E3779B97F4A7C15 >> 32 % uint64(n))
}

func oneOf[T any](t *rapid.T, choices ...T) T { return choices[roll(t, len(choices))] }

// act takes one step. There is a weight for each focus, and they keep the queues busy.
func (r *modelRun) act(t *rapid.T) {
	verb := func(v gate.Verb) func(*rapid.T) { return func(t *rapid.T) { r.decide(t, v) } }
	type weights [3]int
	var actions []func(*rapid.T)
	for _, a := range []struct {
		weights
		action func(*rapid.T)
	}{
		{weights{20, 8, 2}, r.propose}, {weights{3, 2, 1}, r.withdraw}, {weights{5, 0, 0}, r.export}, {weights{1, 0, 0}, r.prune},
		{weights{22, 10, 4}, r.advance}, {weights{10, 3, 3}, r.finishLate}, {weights{6, 2, 1}, r.wait}, {weights{3, 4, 1}, r.restart}, {weights{1, 1, 1}, r.removeAgent},
		{weights{1, 12, 1}, r.addGrant}, {weights{0, 22, 1}, r.proposeForGrant}, {weights{0, 4, 0}, r.revokeGrants}, {weights{0, 1, 1}, r.changeTool},
		{weights{1, 2, 16}, r.proposeBatch}, {weights{0, 12, 40}, r.finishCall}, {weights{0, 0, 10}, r.disturbBatch}, {weights{1, 12, 12}, r.undo},
		{weights{14, 3, 4}, verb(gate.VerbApprove)}, {weights{4, 1, 1}, verb(gate.VerbEdit)}, {weights{2, 6, 1}, verb(gate.VerbReject)},
		{weights{2, 1, 0}, verb(gate.VerbRevoke)}, {weights{6, 1, 0}, verb(gate.VerbCancel)}, {weights{5, 1, 1}, verb(gate.VerbRenew)},
		{weights{5, 2, 5}, verb(gate.VerbReconcile)}, {weights{2, 1, 2}, verb(gate.VerbAbandon)}, {weights{1, 1, 0}, verb(gate.VerbRedact)},
	} {
		actions = append(actions, slices.Repeat([]func(*rapid.T){a.action}, a.weights[r.focus])...)
	}
	oneOf(t, actions...)(t)
	r.settle()
}

// settle lets the gate and the model do all that they do by themselves.
func (r *modelRun) settle() {
	synctest.Wait()
	r.model.passTime()
}

// someAgent, someUpstream and someTool draw from few, so that plans meet each other and the grants.
func (r *modelRun) someAgent(t *rapid.T) int { return r.agents[oneOf(t, 0, 0, 1)] }

func (r *modelRun) someUpstream(t *rapid.T) string {
	if r.focus == onLifecycle {
		return oneOf(t, remote, remote, local)
	}
	return oneOf(t, local, local, local, local, remote)
}

func someTool(t *rapid.T) string { return oneOf(t, toolSet, toolSet, toolSend) }

func (r *modelRun) propose(t *rapid.T) {
	request := modelRequest{kind: api.KindPlan, asked: single("", oneOf(t, modelContents...))}
	if r.focus == onLifecycle {
		request.kind = oneOf(t, api.KindPlan, api.KindPlan, api.KindPlan, api.KindDocument, api.KindCheckpoint)
	}
	if request.kind == api.KindPlan {
		request.upstream, request.asked.list[0].tool = r.someUpstream(t), someTool(t)
	}
	if len(r.model.all) > 0 && roll(t, 4) == 1 {
		if earlier := oneOf(t, r.model.all...); !earlier.byOwner {
			request = earlier.modelRequest
		}
	}
	r.submit(t, r.someAgent(t), request)
}

func (r *modelRun) submit(t *rapid.T, agent int, request modelRequest) *modelProposal {
	key := oneOf(t, "", "", "", "", "", "", "", "", "", "", "a", "b")
	s, err := r.system.submission(request)
	check(t, err)
	s.Key = key
	t.Logf("agent %d proposes %s %s %v, undoing %v, with the key %q", agent, request.kind, request.upstream, request.asked, request.undoes, key)
	p, no := r.model.propose(agent, request, key)
	v, err := r.system.proposer(t, agent).Propose(requestCtx, s)
	wantProposal(t, p, no, v, err)
	return p
}

// wantProposal is wantAnswer for a request that may make a new proposal.
func wantProposal(t *rapid.T, p *modelProposal, no refusals, v gate.View, err error) {
	if no == nil && p.id == "" {
		p.id, p.digest = v.ID, v.Payload.Digest
	}
	wantAnswer(t, p, no, v, err)
}

// pick draws a proposal, mostly one that fits. It returns nil if there is none.
func (r *modelRun) pick(t *rapid.T, fits func(*modelProposal) bool) *modelProposal {
	among := r.model.where(fits)
	if roll(t, 6) == 1 {
		among = r.model.all
	}
	if len(among) == 0 {
		return nil
	}
	return oneOf(t, among...)
}

// asAgent makes a request about p as one of the agents, mostly its own.
func (r *modelRun) asAgent(t *rapid.T, p *modelProposal, expect func() refusals, request func(*gate.Proposer) (gate.View, error)) {
	agent, no := p.agent, refusals{gate.CodeNotFound}
	if r.model.removed[agent] || roll(t, 6) == 1 {
		agent = oneOf(t, r.agents[:]...)
	}
	if agent == p.agent {
		no = expect()
	}
	v, err := request(r.system.proposer(t, agent))
	if !r.system.poweredOff.Load() {
		wantAnswer(t, p, no, v, err)
	}
}

func (r *modelRun) withdraw(t *rapid.T) {
	if p := r.pick(t, func(p *modelProposal) bool { return p.state == gate.Pending }); p != nil {
		t.Logf("withdraw %+v", p)
		r.asAgent(t, p, func() refusals { return r.model.withdraw(p) }, func(a *gate.Proposer) (gate.View, error) { return a.Withdraw(p.id) })
	}
}

func (r *modelRun) export(t *rapid.T) {
	p := r.pick(t, func(p *modelProposal) bool { return p.kind == api.KindDocument && p.state == gate.Approved })
	if p == nil {
		return
	}
	end := oneOf(t, answered, answered, lostBeforeEffect, lostAfterEffect, powerFails)
	r.system.exportEnding = end
	t.Logf("export %+v, with %s", p, end)
	if roll(t, 3) > 0 {
		r.asAgent(t, p, func() refusals { return r.model.export(p, end) }, func(a *gate.Proposer) (gate.View, error) { return a.Export(requestCtx, p.id) })
	} else if v, err := r.system.reviewer.Export(requestCtx, gate.Target{ID: p.id, Digest: p.digest}); r.system.poweredOff.Load() {
		r.model.export(p, end)
	} else {
		wantAnswer(t, p, r.model.export(p, end), v, err)
	}
	if r.system.poweredOff.Load() {
		r.system.crash(t)
		r.start(t)
	}
}

func (r *modelRun) decide(t *rapid.T, verb gate.Verb) {
	p := r.pick(t, func(p *modelProposal) bool { return p.applies(verb) })
	if p == nil {
		return
	}
	// Otherwise nearly every cancellation would come before the call.
	if verb == gate.VerbCancel && p.state == gate.Running && p.call.sentAt.IsZero() && roll(t, 2) == 1 {
		r.advancePlan(t, p)
		r.settle()
	}
	r.decideOn(t, p, verb)
}

func (r *modelRun) decideOn(t *rapid.T, p *modelProposal, verb gate.Verb) {
	d := decision{verb, (p.current.list[0].content + 1 + roll(t, 3)) % len(modelContents), oneOf(t, "", "", gate.Applied, gate.Failed)}
	target, no := gate.Target{ID: p.id, Digest: gate.Digest(nil)}, refusals{gate.CodeConflict}
	t.Logf("%+v on %+v", d, p)
	if roll(t, 10) != 1 {
		target.Digest, no = p.digest, r.model.decide(p, d)
	}
	v, err := d.send(r.system.reviewer, target, p.kind)
	wantAnswer(t, p, no, v, err)
	if no != nil {
		return
	}
	if verb == gate.VerbEdit || verb == gate.VerbRenew {
		p.digest = v.Payload.Digest
	}
	// An owner who settles a call says that it has stopped.
	if (verb == gate.VerbReconcile || verb == gate.VerbAbandon) && p.call.mayRun {
		r.system.servers[remote].finishLate(false)
	}
}

func (d decision) send(owner *gate.Reviewer, target gate.Target, kind gate.KindName) (gate.View, error) {
	switch d.verb {
	case gate.VerbEdit:
		return owner.Edit(requestCtx, target, modelContent(kind, d.content), "")
	case gate.VerbReject:
		return owner.Reject(target, "")
	case gate.VerbReconcile:
		return owner.Reconcile(requestCtx, target, d.as)
	case gate.VerbRevoke:
		return owner.Revoke(requestCtx, target)
	case gate.VerbCancel:
		return owner.Cancel(requestCtx, target)
	case gate.VerbRenew:
		return owner.Renew(requestCtx, target)
	case gate.VerbAbandon:
		return owner.Abandon(requestCtx, target)
	case gate.VerbRedact:
		return owner.Redact(requestCtx, target)
	}
	return owner.Approve(requestCtx, target)
}

func (r *modelRun) running() []*modelProposal {
	return r.model.where(func(p *modelProposal) bool { return p.state == gate.Running })
}

// advance lets one of the running plans take its next step.
func (r *modelRun) advance(t *rapid.T) {
	if len(r.running()) > 0 {
		r.advancePlan(t, oneOf(t, r.running()...))
	}
}

func (r *modelRun) advancePlan(t *rapid.T, p *modelProposal) {
	end := oneOf(t, answered, answered, answered, lostBeforeEffect, lostAfterEffect, errorAfterEffect)
	if r.focus != onLifecycle {
		end = oneOf(t, answered, answered, answered, errorAfterEffect, end, end)
	}
	if p.call.sentAt.IsZero() && roll(t, 20) == 1 {
		end = notSent
	}
	t.Logf("advance %+v, with %s", p, end)
	r.model.advance(p, end)
	if !r.system.servers[p.upstream].release(end) {
		t.Fatalf("%s has not reached its upstream", p.id)
	}
	synctest.Wait()
}

func (r *modelRun) finishLate(t *rapid.T) {
	server := r.system.servers[remote]
	for _, p := range r.model.where(func(p *modelProposal) bool { return p.state == gate.Unknown && p.call.mayRun && server.late != nil }) {
		t.Logf("the call of %s ends late", p.id)
		r.model.finishLate(p)
		server.finishLate(true)
	}
}

func (r *modelRun) removeAgent(t *rapid.T) {
	i := roll(t, len(r.agents))
	t.Logf("replace agent %d", r.agents[i])
	r.model.removeAgent(r.agents[i])
	_, err := r.system.reviewer.RemoveAgent(agentNames[i])
	check(t, err)
	r.agents[i] = r.system.addAgent(t, agentNames[i])
}

func (r *modelRun) prune(t *rapid.T) {
	closed := r.model.where(func(p *modelProposal) bool { return p.closed() && !p.redacted })
	for _, p := range closed {
		p.redact()
	}
	if n, err := r.system.reviewer.Prune(requestCtx, time.Now().Add(time.Millisecond)); n != len(closed) || err != nil {
		t.Fatalf("pruned %d proposals (%v), want %d", n, err, len(closed))
	}
}

func (*modelRun) wait(t *rapid.T) {
	pause := oneOf(t, time.Millisecond, modelTTL/2, modelTTL/2, modelTTL-time.Millisecond)
	t.Logf("wait %s", pause)
	time.Sleep(pause)
}

func (r *modelRun) restart(t *rapid.T) {
	if roll(t, 5) == 1 {
		t.Log("restore")
		r.system.restore(t)
		r.system.start(t)
		r.model.restore()
		return
	}
	if roll(t, 2) == 0 {
		t.Log("crash")
		r.system.crash(t)
	} else {
		t.Log("stop")
		r.system.stop(t, func() {
			for len(r.running()) > 0 {
				r.advance(t)
			}
		})
	}
	if roll(t, 4) == 1 {
		r.wait(t)
	}
	r.start(t)
}

func (r *modelRun) start(t *rapid.T) {
	r.system.start(t)
	r.model.start()
}
