package main

import (
	"bufio"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

// enqueue approves a plan and does not wait for its call.
func (d fixture) enqueue(p api.Proposal) api.Proposal {
	_, err := d.Reviewer.NoWait().Decide(d.t.Context(), api.Approve, p.ID, p.Digest)
	daemontest.Must(d.t, err)
	return p
}

func TestApproveFollowsTheQueueAndTheOutput(t *testing.T) {
	d, u := newUpstreamFixture(t)
	u.On("send", "progress")
	first, second, third := d.send(`{"count":1}`), d.set("50"), d.set("60")
	running := d.open("approve", first.ID, first.Digest)
	running.expect("step 2")
	follower := d.open("output", first.ID, "--follow")
	follower.expect("step 2")
	wantText(t, d.run(0, "output", first.ID), "step 1", "step 2", "is running")
	queued, revoked := d.open("approve", second.ID, second.Digest), d.open("approve", third.ID, third.Digest)
	queued.expect("queued, and waiting for its turn on up")
	revoked.expect("queued")
	wantText(t, d.run(0, "status"), "Queue:    up: "+first.ID+" is running; 2 waiting")

	wantText(t, d.run(0, "revoke", third.ID), "State:    revoked")
	wantText(t, revoked.wantExit(1), "no call was made")
	u.On("send", "")
	wantText(t, running.wantExit(0), "State:    applied")
	wantText(t, queued.wantExit(0), "State:    applied")
	wantText(t, follower.wantExit(0), "is applied")
	wantText(t, d.run(0, "output", first.ID, "--json"), "step 2", `"done":true`)
	wantText(t, d.run(0, "show", first.ID, "--attachment", "output"), "step 1", "step 2")
	wantText(t, d.run(1, "show", first.ID, "--attachment", "other"), "it has: output")
	d.open("show", first.ID, "--attachment", "output").wantExit(1)
}

func TestApproveWithJSONPrintsOnlyTheOutcome(t *testing.T) {
	d, u := newUpstreamFixture(t)
	u.On("set", "progress")
	plan := d.set("50")
	cmd := d.aactl("approve", plan.ID, plan.Digest, "--json")
	var stdout strings.Builder
	cmd.Stdout = &stdout
	stderr, err := cmd.StderrPipe()
	daemontest.Must(t, err)
	daemontest.Must(t, cmd.Start())
	line, _ := bufio.NewReader(stderr).ReadString('\n')
	u.On("set", "")
	daemontest.Must(t, cmd.Wait())
	if out := stdout.String(); line == "" || strings.Count(out, "\n") != 1 || !strings.Contains(out, `"state":"applied"`) {
		t.Errorf("got %q, after %q on standard error", out, line)
	}
}

func TestCancelAndTheOwnersWord(t *testing.T) {
	d, u := newUpstreamFixture(t)
	u.On("send", "hold")
	plan, queued := d.enqueue(d.send(`{"count":1}`)), d.enqueue(d.set("50"))
	u.AwaitCall("send")
	wantText(t, d.run(0, "cancel", queued.ID), "State:    revoked")
	wantText(t, d.run(0, "cancel", plan.ID), "Cancelled", "State:    unknown", "aactl reconcile")
	wantText(t, d.run(1, "reconcile", plan.ID), "--as")
	d.run(2, "reconcile", plan.ID, "--as", "exported")
	wantText(t, d.run(0, "reconcile", plan.ID, "--as", "failed"), "State:    failed", "owner's word")
	d.run(1, "cancel", plan.ID)
}

func TestApproveSaysWhatIsTrueWhenTheDaemonIsKilled(t *testing.T) {
	for name, restart := range map[string]bool{"it stays down": false, "it restarts": true} {
		t.Run(name, func(t *testing.T) {
			d, u := newUpstreamFixture(t)
			u.On("set", "progress")
			first, second := d.set("50"), d.set("60")
			running := d.open("approve", first.ID, first.Digest)
			running.expect("step 2")
			queued := d.open("approve", second.ID, second.Digest)
			queued.expect("queued")
			if d.Kill(); restart {
				d.Start()
			}
			screen := running.wantExit(1)
			wantText(t, screen, "Approved; the outcome is unknown", "reconcile")
			wantNoText(t, screen, "cannot be approved")
			// A restart that takes too long is reported as no restart.
			if screen = queued.wantExit(1); !strings.Contains(screen, "stopped answering") {
				wantText(t, screen, "State:    pending", "restarted")
			}
		})
	}
}

func TestALostAnswerIsLookedUp(t *testing.T) {
	for _, c := range []struct {
		verb      string
		delivered bool
		status    int
		says      string
		calls     int
	}{
		{"approve", true, 0, "State:    applied", 1},
		{"approve", false, 1, "is still pending", 0},
		{"reject", true, 0, "State:    rejected", 0},
	} {
		t.Run(c.says, func(t *testing.T) {
			d, u := newUpstreamFixture(t)
			plan := d.set("50")
			var lost atomic.Bool
			d.relay(func(r *http.Request) (deliver, answer bool) {
				if r.Method == http.MethodPost && !lost.Swap(true) {
					return c.delivered, false
				}
				return true, true
			})
			wantText(t, d.run(c.status, c.verb, plan.ID, plan.Digest), c.says)
			if calls := u.Calls("set"); len(calls) != c.calls {
				t.Errorf("the calls are %q", calls)
			}
		})
	}
}

func TestRenewReadsAPlansValueAgain(t *testing.T) {
	d, u := newUpstreamFixture(t)
	d.Reload("ttl = \"1s\"\n" + u.Config("up"))
	plan := d.set("50")
	daemontest.Eventually(t, "expiry", func() bool { return d.Review(plan.ID).State == gate.Expired })
	d.Reload(u.Config("up"))
	u.Put("value", "45")
	wantNoText(t, d.run(0, "renew", plan.ID), plan.Digest)
	wantText(t, d.run(0, "show", plan.ID), "- before: 45", "State:    pending")
	d.run(1, "approve", plan.ID, plan.Digest)
}

func TestInboxManagesTheQueue(t *testing.T) {
	d, u := newUpstreamFixture(t)
	u.On("send", "progress")
	running, queued := d.send(`{"count":1}`), d.set("50")
	p := d.inbox()
	p.shows(on(running), "a approve")
	p.confirm("a")
	p.shows("│ step 1", "│ step 2", "C cancel", idle)
	p.press("Tab")
	p.shows(on(queued), "a approve")
	p.confirm("a")
	p.shows("1 running   1 queued", "Queued, and waiting for its turn", "V revoke", idle)
	p.confirm("V", "Revoke")
	p.shows(queued.ID+" is revoked", idle)
	p.press("Tab")
	p.shows(on(running), "C cancel")
	p.confirm("C", "Cancel")
	p.shows(running.ID+" is UNKNOWN", "A it applied  F it failed", idle)
	p.confirm("A", "on your word")
	p.shows(running.ID + " is applied, but not verified")
	d.WantState(running.ID, gate.Applied)
}

func TestInboxFollowsAWithdrawal(t *testing.T) {
	d, _ := newUpstreamFixture(t)
	plan := d.set("50")
	p := d.inbox()
	p.shows(on(plan), "a approve")
	_, err := d.bot.Withdraw(t.Context(), plan.ID)
	daemontest.Must(t, err)
	wantNoText(t, p.shows(plan.ID+" is withdrawn", "0 pending"), "a approve")
}

func TestADueReloadIsShownEverywhere(t *testing.T) {
	d := newFixture(t)
	d.WriteConfig(`ttl = "2h"`)
	wantText(t, d.run(0, "status"), "Warning:", "reload")
	wantText(t, d.run(0, "list"), "Warning:", "reload")
	d.inbox().shows("Warning:", "reload")
}
