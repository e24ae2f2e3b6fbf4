package faults

import (
	"bytes"
	"cmp"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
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
	r.compareGrants(t)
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
		if (p.current.batch || r.model.everGranted(p)) && p.state != gate.Running && !p.redacted && r.reviewed[p] != len(p.steps) {
			r.reviewed[p] = len(p.steps)
			r.compareReview(t, p)
		}
	}
}

// compareReview checks which grant a plan's review names, and what it says of the calls of a batch that has ended.
func (r *modelRun) compareReview(t *rapid.T, p *modelProposal) {
	review, err := r.system.reviewer.Review(p.id)
	check(t, err)
	if want := cmp.Or(p.grant, &modelGrant{}).id; review.Grant != want {
		t.Fatalf("%+v names the grant %q, want %q", p, review.Grant, want)
	}
	if details, _ := review.Details.(api.PlanDetails); p.current.batch &&
		!slices.EqualFunc(details.Calls, p.outcomes, func(got api.CallOutcome, want api.CallState) bool { return got.State == want }) {
		t.Fatalf("the calls of %+v are %+v, want %v", p, details.Calls, p.outcomes)
	}
}

// compareGrants checks what `aactl grant list` would show.
func (r *modelRun) compareGrants(t *rapid.T) {
	if r.model.grants == nil {
		return
	}
	live, err := r.system.reviewer.Grants(false)
	check(t, err)
	got, want := map[string]int{}, map[string]int{}
	for _, g := range live {
		got[g.ID] = g.Uses - g.Used
	}
	for _, g := range r.model.grants {
		if g.ended == "" {
			want[g.id] = g.uses - len(g.plans)
		}
	}
	if !maps.Equal(got, want) {
		t.Fatalf("the grants in force have the uses %v left, want %v", got, want)
	}
}

// compareGrantEvents runs at the end. It follows the log's chain, and checks each grant's events.
func (r *modelRun) compareGrantEvents(t *rapid.T) {
	got := map[string][]string{}
	for head := (gate.Head{}); ; {
		records, err := r.system.reviewer.Audit(head.Seq)
		if check(t, err); len(records) == 0 {
			break
		}
		for _, record := range records {
			e := record.Event
			if e.Seq != head.Seq+1 || e.Sum(head.Hash) != e.Hash || record.Mismatch != "" {
				t.Fatalf("the log does not verify at %+v", record)
			}
			head = gate.Head{Seq: e.Seq, Hash: e.Hash}
			if id, cause, _ := strings.Cut(e.Detail, ": "); e.Via == gate.ViaGrant || e.Type == gate.EventGrantAdded || e.Type == gate.EventGrantEnded {
				got[id] = append(got[id], string(e.Type)+" "+e.ProposalID+cause)
			}
		}
	}
	want := map[string][]string{}
	for _, g := range r.model.grants {
		want[g.id] = []string{"grant_added "}
		for _, p := range g.plans {
			want[g.id] = append(want[g.id], "approved "+p.id)
		}
		if g.ended != "" {
			want[g.id] = append(want[g.id], "grant_ended "+string(g.ended))
		}
	}
	if !maps.EqualFunc(got, want, slices.Equal) {
		t.Fatalf("the events of the grants are %q, want %q", got, want)
	}
}

// verifyLog has the built programs verify what a run has left in dir.
func verifyLog(t *testing.T, dir string) {
	d := dt.New(t, dt.Self(), dt.Self(), "")
	dt.Must(t, exec.Command("cp", "-a", dir+"/.", d.State).Run())
	d.Start()
	defer d.Stop()
	if out, err := d.Command(d.Owner, "aactl", "log", "--verify").CombinedOutput(); err != nil {
		t.Errorf("the log does not verify: %v\n%s", err, out)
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
		for _, tool := range []string{toolSet, toolTune} {
			if got, want := server.values[tool], r.model.values[modelTool{name, tool}]; got != want {
				t.Fatalf("the value of %s on %s is %d, want %d", tool, name, got, want)
			}
		}
	}
	for _, p := range r.model.where(func(p *modelProposal) bool { return p.kind == api.KindDocument }) {
		file, err := os.ReadFile(filepath.Join(r.system.exports(), p.id+".md"))
		if (err == nil) != p.written || p.written && !bytes.Equal(file, modelContent(p.kind, p.current.list[0].content)) {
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
