package faults

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"pgregory.net/rapid"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// wantAnswer compares one answer with the model's.
func wantAnswer(t *rapid.T, p *modelProposal, no refusals, v gate.View, err error) {
	switch {
	case no == nil && err == nil:
		if v.ID != p.id || v.State != p.state {
			t.Fatalf("got %s, which is %s; want %+v", v.ID, v.State, p)
		}
	case err == nil || !slices.Contains(no, gate.Refusal(err).Code):
		t.Fatalf("got error %v; the refusals that apply are %v", err, no)
	}
}

// compare runs after every step.
func (r *modelRun) compare(t *rapid.T) {
	r.compareDestinations(t)
	r.compareQueues(t)
	stored, err := r.system.store.Proposals(gate.Query{Limit: len(r.model.all) + 1})
	check(t, err)
	if slices.Reverse(stored); len(stored) != len(r.model.all) {
		t.Fatalf("%d proposals are stored, want %d", len(stored), len(r.model.all))
	}
	for i, got := range stored {
		p := r.model.all[i]
		p.originalDigest = cmp.Or(p.originalDigest, p.digest)
		if got.ID != p.id || got.State != p.state || got.Payload.Digest != p.digest || got.Original.Digest != p.originalDigest ||
			got.Edited() != p.edited() || got.Redacted != p.redacted || !got.Expires.Equal(p.deadline) || p.kind == api.KindPlan && got.Code != p.code {
			t.Fatalf("got %+v, want %+v", got, p)
		}
	}
}

// compareDestinations shows that no effect came twice, without an approval, out of turn or beside another.
func (r *modelRun) compareDestinations(t *rapid.T) {
	if !slices.Equal(r.system.effects, r.model.effects) {
		t.Fatalf("the effects are %v, want %v", r.system.effects, r.model.effects)
	}
	for name, server := range r.system.servers {
		if server.overlapped {
			t.Fatalf("two calls overlapped on %s", name)
		}
		if server.value != r.model.values[name] {
			t.Fatalf("the value of %s is %d, want %d", name, server.value, r.model.values[name])
		}
	}
	for _, p := range r.model.where(func(p *modelProposal) bool { return p.kind == api.KindDocument }) {
		file, err := os.ReadFile(filepath.Join(r.system.exports(), p.id+".md"))
		if (err == nil) != p.written || p.written && !bytes.Equal(file, modelContent(p.kind, p.current.content)) {
			t.Fatalf("the file of %+v is %q (%v)", p, file, err)
		}
	}
}

// compareQueues checks what `aactl status` would show.
func (r *modelRun) compareQueues(t *rapid.T) {
	summary, err := r.system.reviewer.Summary()
	check(t, err)
	for name := range r.system.servers {
		var got, want gate.QueueStatus
		if i := slices.IndexFunc(summary.Queues, func(q gate.QueueStatus) bool { return q.Name == name }); i >= 0 {
			got = summary.Queues[i]
		}
		for _, p := range r.model.queue {
			if p.upstream == name {
				want.Waiting = append(want.Waiting, p.id)
			}
		}
		for _, p := range r.model.where(func(p *modelProposal) bool { return p.upstream == name && p.holdsUpstream() }) {
			if p.state == gate.Running {
				want.Running = p.id
			} else {
				want.BlockedBy = p.id
			}
		}
		if got.Running != want.Running || got.BlockedBy != want.BlockedBy || !slices.Equal(got.Waiting, want.Waiting) {
			t.Fatalf("the queue of %s is %+v, want %+v", name, got, want)
		}
	}
}

// compareLogs runs at the end. It checks each proposal's events, and that content is gone only where it was redacted.
func (r *modelRun) compareLogs(t *rapid.T) {
	for _, p := range r.model.all {
		events, err := r.system.store.Events(gate.EventQuery{ProposalID: p.id, Limit: gate.MaxEvents})
		check(t, err)
		var steps []gate.EventType
		for _, e := range events {
			if e.State == "" {
				continue
			}
			if steps = append(steps, e.Type); e.Attached == "" {
				continue
			}
			content, err := r.system.store.EventBytes(e.Seq)
			if check(t, err); p.redacted && len(content) > 0 || !p.redacted && gate.Digest(content) != e.Attached {
				t.Fatalf("the event %s of %+v has the content %q", e.Type, p, content)
			}
		}
		if !slices.Equal(steps, p.steps) {
			t.Fatalf("the events of %+v are %v", p, steps)
		}
	}
}
