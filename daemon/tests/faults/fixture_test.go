package faults

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
	"agentapprovals/store"
)

const highRateLimit = "limits.requests_per_second = 10000\n"

// fixture is a daemon with one agent and one upstream, "u".
type fixture struct {
	*dt.Daemon
	t        *testing.T
	agent    *dt.Agent
	upstream *dt.Upstream
}

// newFixture starts nothing, so that a test can first put a disk under it.
func newFixture(t *testing.T, config string) *fixture {
	u := dt.NewUpstream(t, dt.Self())
	return &fixture{Daemon: dt.New(t, dt.Self(), dt.Self(), highRateLimit+config+u.Config("u")), t: t, upstream: u}
}

func (f *fixture) start() *fixture {
	f.Start()
	f.agent = f.Agent("a")
	return f
}

func (f *fixture) db() string  { return filepath.Join(f.Database(), store.FileName) }
func (f *fixture) wal() string { return f.db() + "-wal" }

// prepare returns a proposal that is one request away from its effect.
func (f *fixture) prepare(kind gate.KindName) api.Proposal {
	f.t.Helper()
	if kind == api.KindDocument {
		return f.Decide(api.Approve, f.agent.Submit(dt.Document(rand.Text())))
	}
	return f.propose("set", `{"value":41}`)
}

// execute sends that request.
func (f *fixture) execute(p api.Proposal) (api.Proposal, error) {
	if p.Kind == api.KindDocument {
		return f.agent.Export(ctx, p.ID)
	}
	return f.Reviewer.Decide(ctx, api.Approve, p.ID, p.Digest)
}

func (f *fixture) executeAsync(p api.Proposal) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := f.execute(p)
		done <- err
	}()
	return done
}

// executeUntil calls inject after the claim, once the destination is reached and before the result is stored.
func (f *fixture) executeUntil(p api.Proposal, inject func()) <-chan error {
	f.t.Helper()
	if p.Kind == api.KindPlan {
		f.upstream.On("set", "hold")
		done := f.executeAsync(p)
		f.upstream.AwaitCall("set")
		inject()
		f.upstream.On("set", "")
		return done
	}
	lift := f.Inject("linkat", "signal=STOP")
	defer f.Signal(syscall.SIGCONT)
	done := f.executeAsync(p)
	dt.Eventually(f.t, "the file", func() bool { return f.effects(p) == 1 })
	// If strace leaves before the signal has stopped every thread, the signal can be lost.
	f.awaitThreads("t")
	lift()
	f.awaitThreads("T")
	inject()
	return done
}

// awaitThreads returns when each of the daemon's threads is in a state: "T" is stopped, and "t" stopped under a tracer.
func (f *fixture) awaitThreads(state string) {
	f.t.Helper()
	dt.Eventually(f.t, "the daemon to stop", func() bool {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", f.PID()))
		return !slices.ContainsFunc(threads, func(path string) bool {
			stat, _ := os.ReadFile(path)
			return !strings.Contains(string(stat), ") "+state+" ")
		})
	})
}

// effects counts p's effects at its destination, and ends the test on a file that is incomplete.
func (f *fixture) effects(p api.Proposal) int {
	f.t.Helper()
	if p.Kind == api.KindPlan {
		return len(f.upstream.Calls("set"))
	}
	content, err := os.ReadFile(f.ExportPath(p.ID))
	if errors.Is(err, fs.ErrNotExist) {
		return 0
	}
	dt.Must(f.t, err)
	if gate.Digest(content) != p.Digest {
		f.t.Fatalf("%s holds %q, which is not what was approved", p.ID, content)
	}
	return 1
}

func (f *fixture) wantEffects(p api.Proposal, want int) {
	f.t.Helper()
	if got := f.effects(p); got != want {
		f.t.Fatalf("%s had %d effects, want %d", p.ID, got, want)
	}
}

// wantExecutedOnce carries p out, and ends the test unless that has exactly one effect.
func (f *fixture) wantExecutedOnce(p api.Proposal) {
	f.t.Helper()
	_, err := f.execute(p)
	dt.Must(f.t, err)
	f.WantState(p.ID, doneState(p.Kind))
	f.wantEffects(p, 1)
}

func (f *fixture) wantVerified() {
	f.t.Helper()
	if out, err := f.Command(f.Owner, "aactl", "log", "--verify").CombinedOutput(); err != nil {
		f.t.Fatalf("aactl log --verify: %v\n%s", err, out)
	}
}

func (f *fixture) wantError(err error, text string) {
	f.t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		f.t.Fatalf("got %v, want an error that says %q", err, text)
	}
}

func doneState(kind gate.KindName) gate.State {
	if kind == api.KindPlan {
		return gate.Applied
	}
	return gate.Exported
}

// propose proposes a call of one of the upstream's tools.
func (f *fixture) propose(tool, arguments string) api.Proposal {
	f.t.Helper()
	called, err := f.agent.Call(ctx, "u", "propose_"+tool, []byte(arguments))
	dt.Must(f.t, err)
	return *called.Plan
}

// enqueue approves a plan, and does not wait for its turn.
func (f *fixture) enqueue(p api.Proposal) {
	f.t.Helper()
	_, err := f.Reviewer.NoWait().Decide(ctx, api.Approve, p.ID, p.Digest)
	dt.Must(f.t, err)
}

func (f *fixture) reject(p api.Proposal) api.Proposal {
	f.t.Helper()
	p, err := f.Reviewer.Reject(ctx, p.ID, api.Rejection{Digest: p.Digest})
	dt.Must(f.t, err)
	return p
}

func (f *fixture) awaitUpstreamExit() {
	f.t.Helper()
	dt.Eventually(f.t, "the upstream's exit", func() bool { return f.upstream.Alive() == 0 })
}

// steps returns the types of the events that moved a proposal, with spaces between.
func (f *fixture) steps(id string) string {
	var steps []string
	for _, e := range f.Events(id) {
		if e.State != "" {
			steps = append(steps, string(e.Type))
		}
	}
	return strings.Join(steps, " ")
}

func (f *fixture) warnsOfFullDisk() bool {
	f.t.Helper()
	status, err := f.Reviewer.Status(ctx)
	dt.Must(f.t, err)
	return slices.ContainsFunc(status.Warnings, func(w api.Warning) bool { return w.Code == api.WarnDiskFull })
}

// filesWith returns the files of the state folder that hold text.
func (f *fixture) filesWith(text string) (paths []string) {
	f.t.Helper()
	dt.Must(f.t, filepath.WalkDir(f.State, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		if bytes.Contains(content, []byte(text)) {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func (f *fixture) wantNoCopy(text string) {
	f.t.Helper()
	if paths := f.filesWith(text); paths != nil {
		f.t.Errorf("%q is still in %v", text, paths)
	}
}

// databaseBytes is the size of the database with its write-ahead log.
func (f *fixture) databaseBytes() (size int64) {
	for _, path := range []string{f.db(), f.wal()} {
		if info, err := os.Stat(path); err == nil {
			size += info.Size()
		}
	}
	return size
}

// documentWith returns a document of about size bytes, which has text on every page of the database that it takes up.
func documentWith(title, text string, size int) string {
	line := text + " is on this line, as on every other.\n"
	return dt.Document(title) + "\n" + strings.Repeat(line, size/len(line)+1)
}
