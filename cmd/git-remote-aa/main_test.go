package main

import (
	"os"
	"strings"
	"testing"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
)

func TestMain(m *testing.M) { os.Exit(dt.Main(m)) }

// rig is a daemon with the upstream "site", and an agent.
type rig struct {
	*dt.Daemon
	t      *testing.T
	remote *dt.Remote
	agent  *dt.Agent
}

func newRig(t *testing.T, lines ...string) rig {
	t.Helper()
	return rigFor(t, dt.NewRemote(t, dt.Self()), lines...)
}

func rigFor(t *testing.T, remote *dt.Remote, lines ...string) rig {
	t.Helper()
	d := dt.Start(t, remote.Config("site", lines...))
	return rig{d, t, remote, d.Agent("coder")}
}

// approved runs one git push, approves it while it waits, and returns what it printed.
func (r rig) approved(work *dt.Repo, args ...string) string {
	r.t.Helper()
	push := work.Start(append([]string{"push"}, args...)...)
	r.DecideID(api.Approve, push.PlanID())
	return push.Succeeds()
}

// moveOn has a colleague push a commit to main, and returns its ID.
func (r rig) moveOn(path, content string) string {
	r.t.Helper()
	colleague := r.remote.Clone()
	id := colleague.Commit(path, content)
	colleague.Git("push", "--quiet")
	return id
}

func (r rig) wantPlans(n int) {
	r.t.Helper()
	page, err := r.agent.List(r.t.Context(), api.KindPlan, "", 0)
	dt.Must(r.t, err)
	want(r.t, "the number of plans", len(page.Proposals), n)
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is missing from:\n%s", part, got)
		}
	}
}

func wantNoText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(got, part) {
			t.Errorf("%q is in:\n%s", part, got)
		}
	}
}

func TestRunByHand(t *testing.T) {
	t.Parallel()
	for args, part := range map[string]string{"": "git clone aa::NAME", "--help": "AA_WAIT", "--version": "git-remote-aa version"} {
		out, err := dt.Command(dt.Self(), dt.Program(t, "git-remote-aa"), strings.Fields(args)...).CombinedOutput()
		want(t, "whether it failed", err != nil, args == "")
		wantText(t, string(out), part)
	}
}
