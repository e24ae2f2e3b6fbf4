package daemon_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

// queue approves p, and does not wait for its call.
func (r rig) queue(p api.Proposal) api.Proposal {
	r.t.Helper()
	p, err := r.Reviewer.NoWait().Decide(ctx, api.Approve, p.ID, p.Digest)
	dt.Must(r.t, err)
	return p
}

// hold returns a plan whose call of send is under way, and stays so until the upstream is told otherwise.
func (r rig) hold(act string) api.Proposal {
	r.t.Helper()
	r.u.On("send", act)
	p := r.queue(r.plan("send", "{}"))
	r.u.AwaitCall("send")
	return p
}

func (r rig) outcome(p api.Proposal) string {
	r.t.Helper()
	p, err := r.a.Status(ctx, p.ID, time.Minute)
	dt.Must(r.t, err)
	return outcome(p)
}

func (r rig) status() api.Status {
	r.t.Helper()
	s, err := r.Reviewer.Status(ctx)
	dt.Must(r.t, err)
	return s
}

func warnings(t *testing.T, d *dt.Daemon) (codes string) {
	t.Helper()
	for _, w := range (rig{Daemon: d, t: t}).status().Warnings {
		codes += w.Code
	}
	return codes
}

func TestCallOutlastsTheTimeoutAndReadsGoOnBesideIt(t *testing.T) {
	r := newRig(t, "", impatient)
	p := r.hold("hold")
	dt.Must(t, r.try("get", "{}"))
	// A read that hangs uses up the whole timeout, so the call has then run for longer than that.
	r.u.On("look", "mute")
	dt.WantCode(t, r.try("look", "{}"), gate.CodeUnavailable)
	r.u.On("send", "")
	want(t, "the outcome", r.outcome(p), "applied")
	want(t, "the processes started", len(strings.Fields(r.u.Get("pids"))), 1)
}

func TestApprovalDoesNotWaitForAHangingRead(t *testing.T) {
	r := newRig(t, "", `timeout = "4m"`)
	r.u.On("look", "hold")
	read := make(chan error, 1)
	go func() { read <- r.try("look", "{}") }()
	r.u.AwaitCall("look")
	want(t, "the outcome", r.outcome(r.queue(r.set("50"))), "applied verified")
	r.u.On("look", "")
	dt.Must(t, <-read)
}

func TestQueuedPlanCanBeRevokedAndTheRestRunInOrder(t *testing.T) {
	r := newRig(t, "")
	first := r.hold("hold")
	var queued []api.Proposal
	for n := range 4 {
		queued = append(queued, r.queue(r.plan("send", fmt.Sprintf(`{"count":%d}`, n))))
		want(t, "the plan being queued", queued[n].State == gate.Approved && queued[n].Waiting(), true)
	}
	want(t, "a repeat", r.plan("send", `{"count":0}`).ID, queued[0].ID)
	progress, err := r.a.Progress(ctx, queued[3].ID, "", 0, 0)
	dt.Must(t, err)
	wantIn(t, progress.WaitingFor, "4 ahead")
	r.Decide(api.Revoke, queued[1])
	want(t, "a cancelled plan that was queued", r.Decide(api.Cancel, queued[2]).State, gate.Revoked)
	want(t, "the queue", fmt.Sprint(r.status().Queues), fmt.Sprint([]gate.QueueStatus{{Name: "u", Running: first.ID, Waiting: []string{queued[0].ID, queued[3].ID}}}))
	r.u.On("send", "")
	want(t, "the last outcome", r.outcome(queued[3]), "applied")
	r.wantCalls("send", "{}", `{"count":0}`, `{"count":3}`)
	want(t, "a repeat of the revoked plan", r.plan("send", `{"count":1}`).State, gate.Revoked)
}

func TestCrashLeavesAQueuedPlanUnsent(t *testing.T) {
	r := newRig(t, "")
	running := r.hold("progress")
	queued := r.queue(r.set("50"))
	dt.Eventually(t, "the output", func() bool { return strings.Contains(r.output(running), "step 2") })
	r.Kill()
	r.Start()
	want(t, "the plan that ran", r.outcome(running), "unknown interrupted")
	wantIn(t, r.output(running), "step 2")
	want(t, "the queued plan", outcome(r.Review(queued.ID).Proposal), "pending not_started")
	r.wantCalls("set")
	want(t, "its outcome once approved again", outcome(r.Decide(api.Approve, queued)), "applied verified")
	want(t, "its steps", steps(r.Daemon, queued.ID), "proposed approved returned approved claimed applied")
}

func (r rig) output(p api.Proposal) string {
	r.t.Helper()
	progress, err := r.Reviewer.Progress(ctx, p.ID, "", 0, 0)
	dt.Must(r.t, err)
	return progress.Output
}

func TestOutputIsStreamedAndKept(t *testing.T) {
	r := newRig(t, "")
	p := r.hold("progress")
	var seen api.Progress
	var output string
	follow := func(until func() bool) {
		for !until() {
			var err error
			seen, err = r.a.Progress(ctx, p.ID, seen.Proposal.State, seen.Offset, time.Minute)
			dt.Must(t, err)
			output += seen.Output
		}
	}
	follow(func() bool { return strings.Contains(output, "step 2") })
	want(t, "the state while output arrives", seen.Proposal.State, gate.Running)
	r.u.On("send", "")
	follow(func() bool { return seen.Done })
	want(t, "the state at the end", seen.Proposal.State, gate.Applied)
	want(t, "the output that is kept", r.output(p), output)
	end, err := r.a.Progress(ctx, p.ID, "", -5, 0)
	dt.Must(t, err)
	want(t, "its end", fmt.Sprint(end.Output, end.Offset), fmt.Sprint(output[len(output)-5:], len(output)))
	want(t, "its attachment", r.Review(p.ID).Attachments[0], api.Attachment{Name: "output", Digest: gate.Digest([]byte(output)), Size: int64(len(output))})
}

func TestCancelEndsUnknownUnlessNothingWasSent(t *testing.T) {
	r := newRig(t, "")
	sent := r.hold("hold")
	next := r.queue(r.set("50"))
	want(t, "the cancelled call", outcome(r.Decide(api.Cancel, sent)), "unknown cancelled")
	want(t, "its steps", steps(r.Daemon, sent.ID), "proposed approved claimed cancelled unknown")
	want(t, "the plan behind it", r.outcome(next), "applied verified")

	unsent := r.set("60")
	reads := len(r.u.Calls("get"))
	r.u.On("get", "hold")
	r.queue(unsent)
	dt.Eventually(t, "the read before the call", func() bool { return len(r.u.Calls("get")) > reads })
	want(t, "a plan cancelled before its call", outcome(r.Decide(api.Cancel, unsent)), "failed cancelled")
	r.wantCalls("set", `{"value":50}`)
	_, err := r.Reviewer.Decide(ctx, api.Cancel, next.ID, next.Digest)
	dt.WantCode(t, err, gate.CodeWrongState)
}

// slowRemote is a daemon whose upstream is a URL. Its tool slow goes on, whatever the gate does, until finish is closed.
func slowRemote(t *testing.T) (r rig, finish chan struct{}, quickCalls *atomic.Int64) {
	finish, quickCalls = make(chan struct{}), new(atomic.Int64)
	server := mcp.NewServer(&mcp.Implementation{Name: "remote"}, nil)
	for name, work := range map[string]func(){"slow": func() { <-finish }, "quick": func() { quickCalls.Add(1) }} {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: map[string]string{"type": "object"}}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			work()
			return &mcp.CallToolResult{Content: []mcp.Content{}}, nil
		})
	}
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(web.Close)
	d := dt.Start(t, fmt.Sprintf("[upstream.u]\nurl = '%s'\ncall_timeout = '2s'\n", web.URL))
	return rig{Daemon: d, t: t, a: d.Agent("a")}, finish, quickCalls
}

func TestNothingRunsBesideACallThatMayStillBeRunning(t *testing.T) {
	for _, ending := range []string{"its answer comes", "the owner settles it after a restart"} {
		t.Run(ending, func(t *testing.T) {
			t.Parallel()
			r, finish, quickCalls := slowRemote(t)
			end := sync.OnceFunc(func() { close(finish) })
			defer end()
			slow := r.Decide(api.Approve, r.plan("slow", "{}"))
			want(t, "the call that timed out", outcome(slow), "unknown unanswered")
			if ending != "its answer comes" {
				r.Kill()
				r.Start()
			}
			quick := r.queue(r.plan("quick", "{}"))
			waited, err := r.a.Status(ctx, quick.ID, 200*time.Millisecond)
			dt.Must(t, err)
			want(t, "the plan behind it being held", waited.Queued && quickCalls.Load() == 0, true)
			want(t, "the warnings", warnings(t, r.Daemon), api.WarnBlocked)
			if ending == "its answer comes" {
				end()
			} else {
				r.Decide(api.Abandon, slow)
			}
			want(t, "its outcome", r.outcome(quick), "applied")
			want(t, "the warnings", warnings(t, r.Daemon), "")
		})
	}
}
