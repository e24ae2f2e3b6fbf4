package faults

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
	"agentapprovals/store"
)

const crashLimits = "limits.requests_per_second = 10000\n"

// crashRig is a daemon with one agent and one upstream, "u".
type crashRig struct {
	*dt.Daemon
	t *testing.T
	a *dt.Agent
	u *dt.Upstream
}

// newCrashRig starts nothing, so that a test can first put a disk under it.
func newCrashRig(t *testing.T, config string) *crashRig {
	u := dt.NewUpstream(t, dt.Self())
	return &crashRig{Daemon: dt.New(t, dt.Self(), dt.Self(), crashLimits+config+u.Config("u")), t: t, u: u}
}

func (r *crashRig) begin() *crashRig {
	r.Start()
	r.a = r.Agent("a")
	return r
}

func (r *crashRig) db() string  { return filepath.Join(r.Database(), store.FileName) }
func (r *crashRig) wal() string { return r.db() + "-wal" }

// ready returns a proposal that is one request away from its effect.
func (r *crashRig) ready(kind gate.KindName) api.Proposal {
	r.t.Helper()
	if kind == api.KindDocument {
		return r.Decide(api.Approve, r.a.Submit(dt.Document(rand.Text())))
	}
	called, err := r.a.Call(ctx, "u", "propose_set", []byte(`{"value":41}`))
	dt.Must(r.t, err)
	return *called.Plan
}

// carry sends that request.
func (r *crashRig) carry(p api.Proposal) (api.Proposal, error) {
	if p.Kind == api.KindDocument {
		return r.a.Export(ctx, p.ID)
	}
	return r.Reviewer.Decide(ctx, api.Approve, p.ID, p.Digest)
}

func (r *crashRig) carrying(p api.Proposal) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := r.carry(p)
		done <- err
	}()
	return done
}

// carryingUntil calls strike after the claim, once the destination is reached and before the result is stored.
func (r *crashRig) carryingUntil(p api.Proposal, strike func()) <-chan error {
	r.t.Helper()
	if p.Kind == api.KindPlan {
		r.u.On("set", "hold")
		done := r.carrying(p)
		r.u.AwaitCall("set")
		strike()
		r.u.On("set", "")
		return done
	}
	lift := r.Inject("linkat", "signal=STOP")
	defer r.Signal(syscall.SIGCONT)
	done := r.carrying(p)
	dt.Eventually(r.t, "the file", func() bool { return r.effects(p) == 1 })
	lift()
	dt.Eventually(r.t, "the daemon to stand still", func() bool {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", r.PID()))
		return strings.Contains(string(stat), ") T ")
	})
	strike()
	return done
}

// effects counts at the destination, and ends the test on a file that is not whole.
func (r *crashRig) effects(p api.Proposal) int {
	r.t.Helper()
	if p.Kind == api.KindPlan {
		return len(r.u.Calls("set"))
	}
	content, err := os.ReadFile(r.ExportPath(p.ID))
	if errors.Is(err, fs.ErrNotExist) {
		return 0
	}
	dt.Must(r.t, err)
	if gate.Digest(content) != p.Digest {
		r.t.Fatalf("%s holds %q, which is not what was approved", p.ID, content)
	}
	return 1
}

func (r *crashRig) wantEffects(p api.Proposal, want int) {
	r.t.Helper()
	if got := r.effects(p); got != want {
		r.t.Fatalf("%s had %d effects, want %d", p.ID, got, want)
	}
}

// wantCarried carries p out, and ends the test unless that has exactly one effect.
func (r *crashRig) wantCarried(p api.Proposal) {
	r.t.Helper()
	_, err := r.carry(p)
	dt.Must(r.t, err)
	r.WantState(p.ID, crashDone(p.Kind))
	r.wantEffects(p, 1)
}

func (r *crashRig) wantVerified() {
	r.t.Helper()
	if out, err := r.Command(r.Owner, "aactl", "log", "--verify").CombinedOutput(); err != nil {
		r.t.Fatalf("aactl log --verify: %v\n%s", err, out)
	}
}

func (r *crashRig) wantError(err error, text string) {
	r.t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		r.t.Fatalf("got %v, want an error that says %q", err, text)
	}
}

func crashDone(kind gate.KindName) gate.State {
	if kind == api.KindPlan {
		return gate.Applied
	}
	return gate.Exported
}
