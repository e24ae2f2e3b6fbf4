package git_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/export/git/remote"
	"agentapprovals/gate"
)

func TestMain(m *testing.M) { os.Exit(dt.Main(m)) }

var ctx = context.Background()

const mainRef = remote.Heads + "main"

// rig is a daemon with the upstream site, and an agent with a clone of it.
type rig struct {
	*dt.Daemon
	t      *testing.T
	remote *dt.Remote
	agent  *dt.Agent
	work   *dt.Repo
	// first is the commit that main starts at.
	first string
}

// start adds lines to the upstream's table.
func start(t *testing.T, lines ...string) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{t: t, remote: dt.NewRemote(t, dt.Self())}
	r.Daemon = dt.Start(t, r.remote.Config("site", lines...))
	r.agent = r.Agent("a")
	r.work, r.first = r.agent.Clone("aa::site"), r.remote.ID("main")
	return r
}

// send proposes a push as a client of the agent's own making would.
func (r *rig) send(pack []byte, updates ...remote.Update) (api.Proposal, error) {
	arguments, err := json.Marshal(remote.Push{Refs: updates})
	dt.Must(r.t, err)
	called, err := r.agent.CallWithInput(ctx, "site", remote.ToolPush, arguments, bytes.NewReader(pack))
	if err != nil {
		return api.Proposal{}, err
	}
	return *called.Plan, nil
}

// feed runs git in the agent's clone.
func (r *rig) feed(input io.Reader, args ...string) []byte {
	r.t.Helper()
	cmd := r.work.Command(args...)
	cmd.Stdin = input
	out, err := cmd.Output()
	dt.Must(r.t, err)
	return out
}

// pack holds revisions, less what the remote had at the start.
func (r *rig) pack(revisions ...string) []byte {
	return r.feed(strings.NewReader(strings.Join(revisions, "\n")+"\n^"+r.first+"\n"), "pack-objects", "--revs", "--stdout")
}

func (r *rig) held() []string {
	found, err := filepath.Glob(filepath.Join(r.State, "upstreams/site/pending/*"))
	dt.Must(r.t, err)
	return found
}

func (r *rig) awaitNothingHeld() {
	r.t.Helper()
	dt.Eventually(r.t, "the deletion of the pending objects", func() bool { return len(r.held()) == 0 })
}

// pause has a hook of the remote count its runs, and wait until resume is called. It then exits with a status.
func (r *rig) pause(hook string, status int) (runs func() int, resume func()) {
	dir := r.t.TempDir()
	r.remote.Hook(hook, fmt.Sprintf("echo >>%s/runs; while [ -d %[1]s -a ! -e %[1]s/resume ]; do sleep 0.02; done; exit %d", dir, status))
	runs = func() int {
		text, _ := os.ReadFile(dir + "/runs")
		return len(text)
	}
	return runs, func() { dt.Must(r.t, os.WriteFile(dir+"/resume", nil, 0o600)) }
}

// begin approves a plan, and returns once a paused hook has it.
func (r *rig) begin(id string, runs func() int) {
	r.t.Helper()
	_, err := r.Reviewer.NoWait().Decide(ctx, api.Approve, id, r.Review(id).Digest)
	dt.Must(r.t, err)
	dt.Eventually(r.t, "the remote's hook", func() bool { return runs() > 0 })
}

func (r *rig) outcome(id string) api.Proposal {
	r.t.Helper()
	p, err := r.agent.Status(ctx, id, api.MaxWait)
	dt.Must(r.t, err)
	return p
}

func wantOutcome(t *testing.T, p api.Proposal, state gate.State, code gate.Code) {
	t.Helper()
	if p.State != state || p.Code != code {
		t.Fatalf("the plan is %s (%s: %s), want %s (%s)", p.State, p.Code, p.Message, state, code)
	}
}

func want[T comparable](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Errorf("%s is %v, want %v", what, got, wanted)
	}
}

func contains(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("want %q in:\n%s", part, text)
	}
}

func has(r *dt.Repo, id string) bool { return r.Command("cat-file", "-e", id).Run() == nil }
