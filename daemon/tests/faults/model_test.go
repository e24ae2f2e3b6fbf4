package faults

import (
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
	for name, value := range map[string]any{"seed": seed(t), "checks": scale(40, 2000), "steps": 120, "nofailfile": true, "shrinktime": "10s"} {
		dt.Must(t, flag.Set("rapid."+name, fmt.Sprint(value)))
	}
	reached := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			// The test brings its own power failures, so it need not wait for a disk.
			dir, err := os.MkdirTemp("/dev/shm", "aa-model")
			check(t, err)
			defer os.RemoveAll(dir)
			r := &modelRun{model: newModel(), system: newSystem(t, dir)}
			defer r.system.crash(t)
			for i, name := range agentNames {
				r.agents[i] = r.system.addAgent(t, name)
			}
			t.Repeat(map[string]func(*rapid.T){"act": r.act, "": r.compare})
			r.compareLogs(t)
			for _, p := range r.model.all {
				for _, step := range p.steps {
					reached[fmt.Sprint(p.kind, " ", step)]++
				}
			}
		})
	})
	t.Logf("steps taken: %v", reached)
	for _, step := range []string{"returned", "stopped", "cancelled", "withdrawn", "revoked", "renewed", "reconciled", "redacted"} {
		if reached["plan "+step] == 0 {
			t.Errorf("no plan was %s, so the weights in act need adjusting", step)
		}
	}
}

var agentNames = [2]string{"first", "second"}

// modelRun does the same to the model and to the system.
type modelRun struct {
	model  *model
	system *system
	// agents are the numbers of those that have the agentNames now.
	agents [2]int
}

// roll draws a number below n. rapid favours small numbers, which would undo the weights below.
func roll(t *rapid.T, n int) int {
	return int(rapid.Uint64().Draw(t, "roll") * 0x9E3779B97F4A7C15 >> 32 % uint64(n))
}

func oneOf[T any](t *rapid.T, choices ...T) T { return choices[roll(t, len(choices))] }

// act takes one step. The weights keep the queues busy.
func (r *modelRun) act(t *rapid.T) {
	verb := func(v gate.Verb) func(*rapid.T) { return func(t *rapid.T) { r.decide(t, v) } }
	var actions []func(*rapid.T)
	for _, a := range []struct {
		weight int
		action func(*rapid.T)
	}{
		{20, r.propose}, {3, r.withdraw}, {4, r.export}, {18, r.advance}, {5, r.finishLate}, {6, r.wait}, {3, r.restart}, {1, r.removeAgent}, {1, r.prune},
		{14, verb(gate.VerbApprove)}, {4, verb(gate.VerbEdit)}, {2, verb(gate.VerbReject)}, {2, verb(gate.VerbRevoke)}, {4, verb(gate.VerbCancel)},
		{5, verb(gate.VerbRenew)}, {5, verb(gate.VerbReconcile)}, {2, verb(gate.VerbAbandon)}, {1, verb(gate.VerbRedact)},
	} {
		actions = append(actions, slices.Repeat([]func(*rapid.T){a.action}, a.weight)...)
	}
	oneOf(t, actions...)(t)
	synctest.Wait()
	r.model.passTime()
}

func (r *modelRun) propose(t *rapid.T) {
	agent, key := r.agents[oneOf(t, 0, 0, 1)], oneOf(t, "", "", "", "", "", "", "a", "b")
	request := modelRequest{kind: oneOf(t, api.KindPlan, api.KindPlan, api.KindPlan, api.KindDocument, api.KindCheckpoint), content: oneOf(t, modelContents...)}
	if request.kind == api.KindPlan {
		request.upstream, request.tool = oneOf(t, remote, remote, local), oneOf(t, toolSet, toolSend)
	}
	if len(r.model.all) > 0 && roll(t, 4) == 1 {
		request = oneOf(t, r.model.all...).modelRequest
	}
	s := gate.Submission{Kind: request.kind, Request: modelContent(request.kind, request.content)}
	if request.kind == api.KindPlan {
		var err error
		s, err = r.system.plans[request.upstream].Call(requestCtx, request.tool, s.Request)
		check(t, err)
	}
	s.Key = key
	t.Logf("agent %d proposes %v with the key %q", agent, request, key)
	p, no := r.model.propose(agent, request, key)
	v, err := r.system.proposer(t, agent).Propose(requestCtx, s)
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
	d := decision{verb, (p.current.content + 1 + roll(t, 3)) % len(modelContents), oneOf(t, "", "", gate.Applied, gate.Failed)}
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
	if len(r.running()) == 0 {
		return
	}
	p, end := oneOf(t, r.running()...), oneOf(t, answered, answered, answered, lostBeforeEffect, lostAfterEffect, errorAfterEffect)
	if p.call.sentAt.IsZero() && roll(t, 10) == 1 {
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
