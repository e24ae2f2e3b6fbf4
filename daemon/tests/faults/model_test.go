package faults

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
	"agentapprovals/gate/plan"
)

func TestTheGateAgreesWithAModelOfTheLifecycle(t *testing.T) {
	for name, value := range map[string]any{"seed": seed(t), "checks": scale(30, 3000), "steps": 80, "nofailfile": true, "shrinktime": "10s"} {
		dt.Must(t, flag.Set("rapid."+name, fmt.Sprint(value)))
	}
	root, reached := t.TempDir(), map[gate.State]int{}
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			dir, err := os.MkdirTemp(root, "")
			modelMust(t, err)
			defer os.RemoveAll(dir)
			r := &modelRun{model: model{keys: map[modelKey]*modelProposal{}}, world: &modelWorld{dir: dir}}
			r.world.open(t)
			defer r.world.close(t)
			r.propose(t)
			t.Repeat(map[string]func(*rapid.T){
				"propose": r.propose, "propose again": r.propose, "decide": r.decide, "decide again": r.decide,
				"decide once more": r.decide, "export": r.export, "wait": r.wait, "": r.compare,
			})
			r.restart(t)
			r.compare(t)
			for _, p := range r.model.all {
				reached[p.state]++
			}
		})
	})
	t.Logf("last states: %v", reached)
}

// modelRun does the same to the model and to the gate.
type modelRun struct {
	model model
	world *modelWorld
}

func (r *modelRun) propose(t *rapid.T) {
	agent, content := rapid.IntRange(0, 1).Draw(t, "agent"), rapid.IntRange(0, 3).Draw(t, "content")
	kind := rapid.SampledFrom([]gate.KindName{api.KindDocument, api.KindPlan, api.KindCheckpoint}).Draw(t, "kind")
	key := rapid.SampledFrom([]string{"", "", "", "a", "b", "c"}).Draw(t, "key")
	s := gate.Submission{Kind: kind, Request: modelContent(kind, content)}
	if kind == api.KindPlan {
		var err error
		s, err = r.world.upstream(plan.Recipe{}).Call(ctx, "set", s.Request)
		modelMust(t, err)
	}
	p, no := r.model.propose(agent, kind, content, key)
	s.Key = key
	v, err := r.world.agents[agent].Propose(ctx, s)
	if no == nil && p.id == "" {
		p.id, p.digest = v.ID, v.Payload.Digest
	}
	r.judge(t, p, no, v, err)
}

// pick draws a proposal, mostly one in the state that a call needs, and a fault for its effect.
func (r *modelRun) pick(t *rapid.T, needs gate.State) *modelProposal {
	among := slices.DeleteFunc(slices.Clone(r.model.all), func(p *modelProposal) bool { return p.state != needs })
	if len(among) == 0 || rapid.IntRange(0, 3).Draw(t, "any") == 3 {
		among = r.model.all
	}
	if len(among) == 0 {
		t.Skip("nothing is proposed")
	}
	r.world.fault = rapid.SampledFrom([]modelFault{modelNoFault, modelNoAnswer, modelNoFault, modelNoEffect, modelPowerFails}).Draw(t, "fault")
	return among[rapid.IntRange(0, len(among)-1).Draw(t, "proposal")]
}

func (r *modelRun) decide(t *rapid.T) {
	verb := rapid.SampledFrom(append([]string{"approve"}, slices.Sorted(maps.Keys(modelNeeds))...)).Draw(t, "verb")
	p, owner := r.pick(t, modelNeeds[verb]), r.world.reviewer
	target, edit := gate.Target{ID: p.id, Digest: p.digest}, (p.content+rapid.IntRange(1, 3).Draw(t, "edit"))%4
	if rapid.IntRange(0, 7).Draw(t, "wrong digest") == 7 {
		target.Digest = gate.Digest(nil)
	}
	no := r.model.decide(p, verb, target.Digest == p.digest, edit, r.world.fault)
	v, err := map[string]func() (gate.View, error){
		"approve":   func() (gate.View, error) { return owner.Approve(ctx, target) },
		"edit":      func() (gate.View, error) { return owner.Edit(ctx, target, modelContent(p.kind, edit), "") },
		"reject":    func() (gate.View, error) { return owner.Reject(target, "") },
		"revoke":    func() (gate.View, error) { return owner.Revoke(ctx, target) },
		"renew":     func() (gate.View, error) { return owner.Renew(ctx, target) },
		"reconcile": func() (gate.View, error) { return owner.Reconcile(ctx, target, "") },
		"abandon":   func() (gate.View, error) { return owner.Abandon(ctx, target) },
	}[verb]()
	r.judge(t, p, no, v, err)
	if verb == "edit" && no == nil {
		review, err := r.world.reviewer.Review(p.id)
		modelMust(t, err)
		// A renewed document can be edited again, even back to what the agent sent.
		p.submitted = cmp.Or(p.submitted, p.digest)
		kept := gate.Digest(review.Contents[review.Original.Digest]) == p.submitted
		if review.Original.Digest != p.submitted || !kept {
			t.Fatal("the edit did not keep the agent's version")
		}
		p.digest = gate.Digest(review.Contents[review.Payload.Digest])
	}
}

func (r *modelRun) export(t *rapid.T) {
	p := r.pick(t, gate.Approved)
	agent := p.agent
	if rapid.IntRange(0, 5).Draw(t, "other agent") == 5 {
		agent = 1 - agent
	}
	no := r.model.export(p, agent, r.world.fault)
	v, err := r.world.agents[agent].Export(ctx, p.id)
	r.judge(t, p, no, v, err)
}

func (r *modelRun) wait(t *rapid.T) {
	down := rapid.IntRange(0, 3).Draw(t, "with the gate down") == 3
	pause := rapid.SampledFrom([]time.Duration{modelTTL / 2, time.Millisecond, modelTTL - time.Millisecond}).Draw(t, "pause")
	if down {
		r.world.close(t)
		defer r.world.open(t)
	}
	time.Sleep(pause)
	r.model.expire()
}

func (r *modelRun) restart(t *rapid.T) {
	r.world.close(t)
	r.world.open(t)
}

// judge holds one answer against the model's.
func (r *modelRun) judge(t *rapid.T, p *modelProposal, no modelGrounds, v gate.View, err error) {
	if r.world.dark.Load() {
		r.restart(t) // Nobody heard the answer.
		return
	}
	switch {
	case no == nil && err == nil:
		if v.ID != p.id || v.State != p.state {
			t.Fatalf("got %s, which is %s; want %+v", v.ID, v.State, *p)
		}
	case err == nil || !slices.Contains(no, gate.Refusal(err).Code):
		t.Fatalf("got error %v; the grounds for a refusal are %v", err, no)
	}
}

func (r *modelRun) compare(t *rapid.T) {
	w := r.world
	if w.value != r.model.value || w.effects != r.model.effects {
		t.Fatalf("the value is %d after %d effects; want %d after %d", w.value, w.effects, r.model.value, r.model.effects)
	}
	page, err := w.reviewer.List(gate.Query{Limit: gate.MaxPage})
	modelMust(t, err)
	if len(page.Views) != min(len(r.model.all), gate.MaxPage) {
		t.Fatalf("%d proposals are stored, want %d", len(page.Views), len(r.model.all))
	}
	for i, v := range page.Views {
		p := r.model.all[len(r.model.all)-1-i]
		if v.ID != p.id || v.State != p.state || v.Payload.Digest != p.digest || v.Edited() != (p.content != p.asked) || !v.Expires.Equal(p.deadline) {
			t.Fatalf("got %+v, want %+v", v.Proposal, *p)
		}
		file, err := os.ReadFile(filepath.Join(w.dir, "approved", p.id+".md"))
		if (err == nil) != p.written || p.written && !bytes.Equal(file, modelContent(p.kind, p.content)) {
			t.Fatalf("the file of %+v is %q (%v)", *p, file, err)
		}
	}
}
