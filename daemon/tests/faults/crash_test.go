package faults

import (
	"testing"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

const sigkill = "signal=KILL"

// afterCrash is what a kill must leave.
type afterCrash struct {
	state   gate.State
	effects int
	// inEffect is whether the destination is as approved.
	inEffect bool
}

// wantRecovery starts the killed daemon, and tests that asking again finishes the work or repeats nothing.
func (f *fixture) wantRecovery(p api.Proposal, answer <-chan error, want afterCrash) {
	f.t.Helper()
	if <-answer == nil {
		f.t.Fatal("the daemon answered, so the kill missed its step")
	}
	f.Kill()
	f.awaitUpstreamExit()
	f.upstream.On("get", "")
	f.upstream.On("set", "")
	f.Start()
	f.WantState(p.ID, want.state)
	f.wantEffects(p, want.effects)

	if want.state == p.State {
		f.wantExecutedOnce(p)
	} else {
		_, _ = f.execute(p) // It may be refused or not; the count of effects decides.
		f.WantState(p.ID, want.state)
		if want.state == gate.Unknown {
			if _, err := f.Reviewer.Decide(ctx, api.Reconcile, p.ID, p.Digest); (err == nil) != want.inEffect {
				f.t.Errorf("reconcile says %v, and the effect standing is %v", err, want.inEffect)
			}
		}
		f.wantEffects(p, want.effects)
	}
	f.wantVerified()
}

func TestKillAtEveryStepOfAnExport(t *testing.T) {
	t.Parallel()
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
			f := newFixture(t, "").start()
			p := f.prepare(api.KindDocument)
			var only []string
			if step.onFolder {
				only = []string{f.Exports()}
			} else if step.onFile {
				only = []string{f.ExportPath(p.ID)}
			}
			f.Inject(step.call, sigkill, only...)
			f.wantRecovery(p, f.executeAsync(p), afterCrash{gate.Unknown, step.files, step.files == 1})
		})
	}
}

func TestKillAtEveryStepOfACall(t *testing.T) {
	t.Parallel()
	for _, step := range []struct {
		name, tool, act string
		readBack        bool
		calls           int
		inEffect        bool
	}{
		{name: "during the check for drift", tool: "get", act: "hold"},
		{name: "when the call has arrived", tool: "set", act: "hold", calls: 1},
		{name: "when the call has had its effect", tool: "set", act: "mute", calls: 1, inEffect: true},
		{name: "during the read-back", tool: "set", act: "hold", readBack: true, calls: 1, inEffect: true},
	} {
		t.Run(step.name, func(t *testing.T) {
			f := newFixture(t, "").start()
			p := f.prepare(api.KindPlan)
			reach := func(tool string, act func()) {
				before := len(f.upstream.Calls(tool))
				act()
				dt.Eventually(t, "a call of "+tool, func() bool { return len(f.upstream.Calls(tool)) > before })
			}
			var answer <-chan error
			f.upstream.On(step.tool, step.act)
			reach(step.tool, func() { answer = f.executeAsync(p) })
			if step.readBack {
				f.upstream.On("get", "hold")
				reach("get", func() { f.upstream.On("set", "") })
			}
			dt.Eventually(t, "the effect", func() bool { return !step.inEffect || f.upstream.Get("value") == "41" })
			f.Kill()
			f.wantRecovery(p, answer, afterCrash{gate.Unknown, step.calls, step.inEffect})
		})
	}
}

func TestKillDuringACommit(t *testing.T) {
	t.Parallel()
	// This comes first, since a later skip would leave a call held open.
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
			t.Run(string(kind)+"/the request, "+step.name, func(t *testing.T) {
				f := newFixture(t, "").start()
				p := f.prepare(kind)
				want := afterCrash{state: p.State}
				// An export starts with its claim. A plan starts with its approval, which a start takes back.
				if step.written && kind == api.KindDocument {
					want.state = gate.Unknown
				}
				f.Inject(step.call, sigkill+step.when, f.wal())
				f.wantRecovery(p, f.executeAsync(p), want)
			})
			t.Run(string(kind)+"/the result, "+step.name, func(t *testing.T) {
				f := newFixture(t, "").start()
				p := f.prepare(kind)
				want := afterCrash{gate.Unknown, 1, true}
				if step.written {
					want.state = doneState(kind)
				}
				f.wantRecovery(p, f.executeUntil(p, func() { f.Inject(step.call, sigkill+step.when, f.wal()) }), want)
			})
		}
	}
}
