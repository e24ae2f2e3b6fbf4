package daemon_test

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func TestReplyIsWeighedAgainstTheReadBack(t *testing.T) {
	r := newRig(t, "")
	for i, c := range []struct{ tool, act, outcome, says string }{
		{"set", refused, "failed upstream_error", "unchanged"},
		{"set", "rpc-error", "failed upstream_error", "no, not that"},
		{"set", "error-after", "unknown upstream_error", "yet the value changed"},
		{"send", refused, "failed upstream_error", "not ruled out"},
		{"set", `{"content":[]}`, "applied", "reads back as"},
		{"set", `{"resultType":"input_required","requestState":"x","inputRequests":{}}`, "failed upstream_error", "further input"},
		{"set", "notify", "applied verified", "is live"},
	} {
		r.u.On(c.tool, c.act)
		p := r.Decide(api.Approve, r.plan(c.tool, fmt.Sprintf(`{"value":%d}`, i)))
		want(t, "the outcome of "+c.act, outcome(p), c.outcome)
		wantIn(t, p.Message+p.Next, c.says)
		want(t, "the calls", len(r.u.Calls("set"))+len(r.u.Calls("send")), i+1)
	}
}

func TestClaimedPlanOutlivesItsApproverAndSIGTERM(t *testing.T) {
	r := newRig(t, "")
	p := r.set("50")
	r.u.On("set", "hold")
	within, hangUp := context.WithCancel(ctx)
	done := r.approving(within, p)
	r.u.AwaitCall("set")
	hangUp()
	<-done
	r.Signal(syscall.SIGTERM)
	// Until the call ends the owner is served, and no other plan is taken on.
	dt.Eventually(t, "the stop to begin", func() bool {
		other := r.plan("send", fmt.Sprintf(`{"count":%d}`, time.Now().UnixNano()))
		_, err := r.Reviewer.NoWait().Decide(ctx, api.Approve, other.ID, other.Digest)
		return err != nil && gate.Refusal(err).Code == gate.CodeUnavailable
	})
	r.WantState(p.ID, gate.Running)
	r.u.On("set", "")
	dt.Eventually(t, "the exit", func() bool { return !r.Running() })
	want(t, "the processes left", r.u.Alive(), 0)
	r.Start()
	want(t, "the outcome", outcome(r.Review(p.ID).Proposal), "applied verified")
	r.wantCalls("send")
}

func TestCrashAfterTheClaimRepeatsNothing(t *testing.T) {
	r := newRig(t, "")
	p := r.set("50")
	r.u.On("set", "hold")
	done := r.approving(ctx, p)
	r.u.AwaitCall("set")
	r.Kill()
	<-done
	r.Start()
	want(t, "a repeat", outcome(r.set("50")), "unknown interrupted")
	_, err := r.Reviewer.Decide(ctx, api.Reconcile, p.ID, p.Digest)
	dt.WantCode(t, err, gate.CodeConflict)
	r.Decide(api.Abandon, p)
	want(t, "a repeat", r.set("50").State, gate.Abandoned)
	r.wantCalls("set", `{"value":50}`)
}

func TestLogHasReadsAndRefusalsButNoSecret(t *testing.T) {
	const secret = "hunter2"
	r := newRig(t, "rules = [{ require = '!has(args.key) || args[args.key]' }]")
	r.u.Put("stderr", secret)
	r.u.Put("value", `"hunter2-a"`)
	dt.Must(t, r.try("get", `{"q":"hunter2"}`))
	dt.WantCode(t, r.try("propose_set", `{"value":1,"key":"hunter2"}`), gate.CodeChecksFailed)
	dt.WantCode(t, r.try("propose_send", `{"count":"hunter2"}`), gate.CodeInvalid)
	dt.WantCode(t, r.try("propose_send", `{"hunter2":1,"hunter2":2}`), gate.CodeInvalid)
	applied := r.Decide(api.Approve, r.set(`"hunter2-b"`))
	r.u.On("set", "crash")
	lost := r.Decide(api.Approve, r.set(`"hunter2-c"`))
	want(t, "the agent seeing stderr", strings.Contains(lost.Message, secret), false)
	r.u.Put("value", `"hunter2-d"`)
	_, err := r.Reviewer.Decide(ctx, api.Reconcile, lost.ID, lost.Digest)
	dt.WantCode(t, err, gate.CodeConflict)
	_, err = r.a.Undo(ctx, "u", api.UndoRequest{PlanID: applied.ID})
	dt.WantCode(t, err, "drift")
	r.u.On("get", strings.Replace(refused, "quota", secret, 1))
	dt.WantCode(t, r.try("propose_set", `{"value":1}`), gate.CodeInvalid)

	count := map[gate.EventType]int{}
	for _, e := range r.Events("") {
		count[e.Type]++
	}
	want(t, "the reads and refusals", [2]int{count[gate.EventRead], count[gate.EventRefused]}, [2]int{1, 6})
	if logs := fmt.Sprint(r.Events(""), r.Log()); strings.Contains(logs, secret) {
		t.Fatalf("the secret is in %s", logs)
	}
}

func TestWaitingPlanMeetsTheConfigOfItsTurn(t *testing.T) {
	for ends, config := range map[string]func(*dt.Upstream) string{
		"failed checks_failed": func(u *dt.Upstream) string { return u.Config("u") + capped },
		"failed drift":         func(*dt.Upstream) string { return "" },
		"applied verified":     func(u *dt.Upstream) string { return u.Config("u", `ttl = "8h"`) },
	} {
		t.Run(ends, func(t *testing.T) {
			r := newRig(t, "")
			one, two := r.plan("send", "{}"), r.set("200")
			r.u.On("send", "hold")
			first := r.approving(ctx, one)
			r.u.AwaitCall("send")
			second := r.approving(ctx, two)
			dt.Eventually(t, "the second approval", func() bool { return r.Review(two.ID).Queued })
			r.Reload(config(r.u))
			r.u.On("send", "")
			want(t, "the outcomes", <-first+", "+<-second, "applied, "+ends)
			want(t, "a call being made", len(r.u.Calls("set")) > 0, ends == "applied verified")
		})
	}
}
