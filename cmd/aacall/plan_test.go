package main

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func TestExitsAsTheActionDid(t *testing.T) {
	t.Parallel()
	r := newRig(t, actions)
	c := r.start("--note", "As asked", "ops", "deploy", "env=staging", "manifest=site.yaml")
	p := r.Review(c.planID())
	want(t, "the origin", p.Origin, gate.Origin{Project: r.dir, Host: "aacall"})
	r.write("site.yaml", "replicas: 0\n")
	r.Decide(api.Approve, p.Proposal)
	want(t, "the output", c.ends(0, "Preview: would deploy to staging", "aactl approve "+p.ID, "applied and verified"), "replicas: 2\nto staging\n")
	want(t, "the output once more", r.start("--resume", p.ID).ends(0), "replicas: 2\nto staging\n")

	c = r.start("ops", "deploy", "env=prod", "manifest="+r.dir+"/./site.yaml", "exit=3")
	wantText(t, r.Review(c.planID()).Payload, `"name":"site.yaml"`)
	r.DecideID(api.Approve, c.planID())
	want(t, "the output", c.ends(3, "failed", "exit status 3"), "replicas: 0\nto prod\n")

	c = r.start("ops", "deploy", "env=prod", "manifest=site.yaml")
	r.DecideID(api.Approve, c.planID())
	c.ends(0, "not verified")

	c = r.start("ops", "hold", "while=site.yaml")
	p = r.Review(c.planID())
	_, err := r.Reviewer.Edit(t.Context(), p.ID, api.Edit{Digest: p.Digest, Content: []byte(`{"while":"nothing"}`)})
	dt.Must(t, err)
	c.ends(0, `edited the arguments, which are now: {"while":"nothing"}`)
}

func TestNotApproved(t *testing.T) {
	t.Parallel()
	r := newRig(t, actions)
	c := r.start("ops", "hold", "while=a")
	p := r.Review(c.planID())
	_, err := r.Reviewer.Reject(t.Context(), p.ID, api.Rejection{Digest: p.Digest, Reason: "Not on a \u202EFriday."})
	dt.Must(t, err)
	c.ends(exitNotApproved, "rejected by the owner", "reason: Not on a <U+202E>Friday.")

	c = r.start("ops", "hold", "while=b")
	_, err = r.agent.Withdraw(t.Context(), c.planID())
	dt.Must(t, err)
	c.ends(exitNotApproved, "was withdrawn")

	hold := r.write("hold", "")
	defer os.Remove(hold)
	running, queued := r.start("ops", "hold", "while="+hold), r.start("ops", "hold", "while=c")
	for _, id := range []string{running.planID(), queued.planID()} {
		_, err = r.Reviewer.NoWait().Decide(t.Context(), api.Approve, id, r.Review(id).Digest)
		dt.Must(t, err)
	}
	r.DecideID(api.Revoke, queued.planID())
	queued.ends(exitNotApproved, "revoked by the owner")
	dt.Must(t, os.Remove(hold))
	running.ends(0)

	r.Reload("ttl = \"1ms\"\n" + actions)
	r.start("ops", "hold", "while=d").ends(exitNotApproved, "expired before an approval")
}

func TestPlanOutlivesTheCommand(t *testing.T) {
	t.Parallel()
	r := newRig(t, actions)
	hold := r.write("hold", "")
	interrupted := r.start("ops", "hold", "while="+hold)
	id := interrupted.planID()
	resume := "aacall --resume " + id
	dt.Must(t, interrupted.Process.Signal(syscall.SIGTERM))
	interrupted.ends(-1, id+" stays", resume)

	hasty := r.command("ops", "hold", "while="+hold)
	hasty.Env = append(hasty.Env, "AA_WAIT=0s")
	hasty.ends(exitWaiting, id+" is still pending", resume)

	c := r.start("--resume", id)
	c.planID()
	r.Kill()
	r.Start()
	_, err := r.Reviewer.NoWait().Decide(t.Context(), api.Approve, id, r.Review(id).Digest)
	dt.Must(t, err)
	dt.Eventually(t, "output while it runs", func() bool { return strings.Contains(c.read("stdout"), "started") })
	want(t, "the output so far", r.start("--resume", id, "--wait", "0s").ends(exitWaiting, "still running", resume), "started\n")
	dt.Must(t, os.Remove(hold))
	want(t, "the output", c.ends(0), "started\nended\n")

	c = r.start("ops", "hold", "while="+r.write("hold", ""))
	p := r.Review(c.planID())
	_, err = r.Reviewer.NoWait().Decide(t.Context(), api.Approve, p.ID, p.Digest)
	dt.Must(t, err)
	dt.Eventually(t, "output while it runs", func() bool { return strings.Contains(c.read("stdout"), "started") })
	r.Decide(api.Cancel, p.Proposal)
	c.ends(exitUnknown, "unknown outcome", "aactl reconcile "+p.ID)
}

func TestMakeStopsUnlessThePlanIsApplied(t *testing.T) {
	t.Parallel()
	r := newRig(t, actions)
	for status, output := range map[exit]string{0: "replicas: 2\nto prod\nshipped\n", 2: "replicas: 2\nto prod\n"} {
		c := r.command()
		r.write("Makefile", fmt.Sprintf("ship:\n\t@%s ops deploy env=prod manifest=site.yaml exit=%d\n\t@echo shipped\n", c.Path, status))
		c.Path, c.Args = dt.NeedProgram(t, "make"), []string{"make"}
		dt.Must(t, c.Start())
		r.DecideID(api.Approve, c.planID())
		want(t, "what make printed", c.ends(status), output)
	}
}
