package faults

import (
	"testing"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

const crashKill = "signal=KILL"

// crashWant is what a kill must leave.
type crashWant struct {
	state   gate.State
	effects int
	// stands is whether the destination is as approved.
	stands bool
}

// recovers starts the killed daemon, and tests that asking again finishes the work or repeats nothing.
func (r *crashRig) recovers(p api.Proposal, answer <-chan error, want crashWant) {
	r.t.Helper()
	if <-answer == nil {
		r.t.Fatal("the daemon answered, so the kill missed its step")
	}
	r.Kill()
	dt.Eventually(r.t, "the upstream's end", func() bool { return r.u.Alive() == 0 })
	r.u.On("get", "")
	r.u.On("set", "")
	r.Start()
	r.WantState(p.ID, want.state)
	r.wantEffects(p, want.effects)

	if want.state == p.State {
		r.wantCarried(p)
	} else {
		_, _ = r.carry(p) // What counts is the destination.
		r.WantState(p.ID, want.state)
		if want.state == gate.Unknown {
			if _, err := r.Reviewer.Decide(ctx, api.Reconcile, p.ID, p.Digest); (err == nil) != want.stands {
				r.t.Errorf("reconcile says %v, and the effect standing is %v", err, want.stands)
			}
		}
		r.wantEffects(p, want.effects)
	}
	r.wantVerified()
}

func TestKillAtEveryStepOfAnExport(t *testing.T) {
	for _, step := range []struct {
		name, call       string
		onFolder, onFile bool
		files            int
	}{
		{name: "after the claim", call: "openat", onFolder: true},
		{name: "after the write", call: "fchmod"},
		{name: "before the file's sync", call: "fsync"},
		{name: "before the link", call: "linkat"},
		{name: "before the folder's sync", call: "fsync", onFolder: true, files: 1},
		{name: "during the read-back", call: "read", onFile: true, files: 1},
	} {
		t.Run(step.name, func(t *testing.T) {
			r := newCrashRig(t, "").begin()
			p := r.ready(api.KindDocument)
			var only []string
			if step.onFolder {
				only = []string{r.Exports()}
			} else if step.onFile {
				only = []string{r.ExportPath(p.ID)}
			}
			r.Inject(step.call, crashKill, only...)
			r.recovers(p, r.carrying(p), crashWant{gate.Unknown, step.files, step.files == 1})
		})
	}
}

func TestKillAtEveryStepOfACall(t *testing.T) {
	for _, step := range []struct {
		name, tool, act string
		readBack        bool
		calls           int
		stands          bool
	}{
		{name: "during the look for drift", tool: "get", act: "hold"},
		{name: "when the call has arrived", tool: "set", act: "hold", calls: 1},
		{name: "when the call has had its effect", tool: "set", act: "mute", calls: 1, stands: true},
		{name: "during the read-back", tool: "set", act: "hold", readBack: true, calls: 1, stands: true},
	} {
		t.Run(step.name, func(t *testing.T) {
			r := newCrashRig(t, "").begin()
			p := r.ready(api.KindPlan)
			reach := func(tool string, act func()) {
				before := len(r.u.Calls(tool))
				act()
				dt.Eventually(t, "a call of "+tool, func() bool { return len(r.u.Calls(tool)) > before })
			}
			var answer <-chan error
			r.u.On(step.tool, step.act)
			reach(step.tool, func() { answer = r.carrying(p) })
			if step.readBack {
				r.u.On("get", "hold")
				reach("get", func() { r.u.On("set", "") })
			}
			dt.Eventually(t, "the effect", func() bool { return !step.stands || r.u.Get("value") == "41" })
			r.Kill()
			r.recovers(p, answer, crashWant{gate.Unknown, step.calls, step.stands})
		})
	}
}

func TestKillDuringACommit(t *testing.T) {
	// Asked first: skipping later would leave a call held open.
	dt.NeedRoot(t)
	dt.NeedProgram(t, "strace")
	for _, kind := range []gate.KindName{api.KindDocument, api.KindPlan} {
		for _, step := range []struct {
			name, call, when string
			// written is whether all of the commit has reached the file.
			written bool
		}{
			{name: "before its first write", call: "pwrite64"},
			{name: "between its writes", call: "pwrite64", when: ":when=3"},
			{name: "before its sync", call: "fdatasync", written: true},
		} {
			t.Run(string(kind)+"/the claim, "+step.name, func(t *testing.T) {
				r := newCrashRig(t, "").begin()
				p := r.ready(kind)
				want := crashWant{state: p.State}
				if step.written {
					want.state = gate.Unknown
				}
				r.Inject(step.call, crashKill+step.when, r.wal())
				r.recovers(p, r.carrying(p), want)
			})
			t.Run(string(kind)+"/the result, "+step.name, func(t *testing.T) {
				r := newCrashRig(t, "").begin()
				p := r.ready(kind)
				want := crashWant{gate.Unknown, 1, true}
				if step.written {
					want.state = crashDone(kind)
				}
				r.recovers(p, r.carryingUntil(p, func() { r.Inject(step.call, crashKill+step.when, r.wal()) }), want)
			})
		}
	}
}
