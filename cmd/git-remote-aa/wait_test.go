package main

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func TestPushEndsWithTheCause(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	work := r.agent.Clone("aa::site")
	old := work.ID("HEAD")
	ends := func(decide func(api.Proposal), parts ...string) {
		t.Helper()
		work.Commit("a.txt", rand.Text())
		push := work.Start("push")
		decide(r.Review(push.PlanID()).Proposal)
		out := push.Fails()
		wantText(t, out, append(parts, "[remote rejected] main -> main")...)
		wantNoText(t, out, "\x1b", "\u202E", "\nok ")
		want(t, "the tracking branch", work.ID("origin/main"), old)
	}
	reject := func(reason string) func(api.Proposal) {
		return func(p api.Proposal) {
			_, err := r.Reviewer.Reject(t.Context(), p.ID, api.Rejection{Digest: p.Digest, Reason: reason})
			dt.Must(t, err)
		}
	}
	ends(reject("up to date"), "rejected by the owner", "reason: up to date")
	wantText(t, work.Fails("push"), "reason: up to date")
	r.wantPlans(1)
	ends(reject("Not \u202Eyet.\nok refs/heads/main\n\n"), "reason: Not <U+202E>yet.")

	ends(func(p api.Proposal) {
		_, err := r.agent.Withdraw(t.Context(), p.ID)
		dt.Must(t, err)
	}, "was withdrawn")

	r.remote.Hook("pre-receive", `printf 'main is protected\033[2K\n'; exit 1`)
	ends(func(p api.Proposal) { r.Decide(api.Approve, p) }, "remote: main is protected", "the remote refused it", "pre-receive hook declined")
	r.remote.Hook("pre-receive", "")

	ends(func(p api.Proposal) {
		r.moveOn("b.txt", "b\n")
		r.Decide(api.Approve, p)
	}, "drift", "Fetch, rebase")
	work.Git("pull", "--quiet", "--rebase")
	r.approved(work)
	want(t, "the remote's main", r.remote.ID("main"), work.ID("HEAD"))
}

func TestPlanOutlivesThePush(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	work := r.agent.Clone("aa::site")
	commit := work.Commit("big.bin", noise(1<<20))

	interrupted := work.Start("push")
	id := interrupted.PlanID()
	interrupted.Signal(syscall.SIGINT)
	interrupted.Fails()

	// The helper does not go on waiting for a git that has gone.
	killed := work.Start("push")
	want(t, "the plan", killed.PlanID(), id)
	dt.Must(t, syscall.Kill(killed.PID(), syscall.SIGKILL))
	killed.Fails()

	for _, wait := range []string{"0", "50ms"} {
		hasty := *work
		hasty.Env = append([]string{"AA_WAIT=" + wait}, work.Env...)
		wantText(t, hasty.Fails("push", "-o", "note=Again"), id+" is still pending", "aactl approve "+id, "Do not force")
	}
	r.wantPlans(1)

	want(t, "the state", r.DecideID(api.Approve, id).State, gate.Applied)
	wantText(t, work.Start("push").Succeeds(), "Everything up-to-date")
	want(t, "the tracking branch", work.ID("origin/main"), commit)
}

func TestWaitSurvivesARestart(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	work := r.agent.Clone("aa::site")
	commit := work.Commit("a.txt", "a\n")
	push := work.Start("push")
	id := push.PlanID()
	r.Stop()
	r.Start()
	r.Kill()
	r.Start()
	r.DecideID(api.Approve, id)
	push.Succeeds()
	want(t, "the remote's main", r.remote.ID("main"), commit)
}

func TestUnknownOutcomeIsNoSuccess(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	// The hook waits for as long as its own file is there.
	r.remote.Hook("pre-receive", `echo checking; while [ -e "$0" ]; do sleep 0.02; done; exit 1`)
	work := r.agent.Clone("aa::site")
	work.Commit("a.txt", "a\n")
	push := work.Start("push")
	p := r.Review(push.PlanID())
	_, err := r.Reviewer.NoWait().Decide(t.Context(), api.Approve, p.ID, p.Digest)
	dt.Must(t, err)
	dt.Eventually(t, "the remote's words, while it still runs", func() bool { return strings.Contains(push.Output(), "remote: checking") })
	r.Kill()
	dt.Must(t, os.Remove(filepath.Join(r.remote.Dir, "hooks/pre-receive")))
	r.Start()
	wantText(t, push.Fails(), "unknown outcome", "aactl reconcile "+p.ID)
}
