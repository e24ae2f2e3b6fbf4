package faults

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

// busyQueue is an upstream that holds the call of one plan, with a second plan queued behind it.
type busyQueue struct {
	*fixture
	running, queued api.Proposal
}

func newBusyQueue(t *testing.T) busyQueue {
	f := newFixture(t, "").start()
	q := busyQueue{f, f.propose("send", `{"count":1}`), f.propose("send", `{"count":2}`)}
	f.upstream.On("send", "progress")
	// A test that is skipped or fails must not leave the daemon's stop waiting for the call.
	t.Cleanup(func() { f.upstream.On("send", "") })
	f.enqueue(q.running)
	f.enqueue(q.queued)
	dt.Eventually(t, "the output", func() bool { return strings.Contains(q.output(), "step 2") })
	return q
}

func (q busyQueue) output() string {
	progress, err := q.Reviewer.Progress(ctx, q.running.ID, "", 0, 0)
	dt.Must(q.t, err)
	return progress.Output
}

func (q busyQueue) restart() {
	q.upstream.On("send", "")
	q.Start()
}

func (q busyQueue) calls(count int) (n int) {
	return strings.Count(strings.Join(q.upstream.Calls("send"), ""), fmt.Sprintf(`{"count":%d}`, count))
}

// wantSteps ends the test unless p's steps after its proposal are one of those allowed, and returns them.
func (f *fixture) wantSteps(p api.Proposal, allowed ...string) string {
	f.t.Helper()
	steps := strings.TrimSpace(strings.TrimPrefix(f.steps(p.ID), "proposed"))
	if !slices.Contains(allowed, steps) {
		f.t.Fatalf("the steps of %s are %q, want one of %q", p.ID, steps, allowed)
	}
	return steps
}

// wantEachSentOnce approves both plans again. Only one that was put back to pending may be sent by that.
func (q busyQueue) wantEachSentOnce() {
	q.t.Helper()
	if output := q.output(); strings.Count(output, "step 2") != 1 {
		q.t.Errorf("the output of the running plan is %q", output)
	}
	for i, p := range []api.Proposal{q.running, q.queued} {
		state, before := q.Review(p.ID).State, q.calls(i+1)
		if sent := state == gate.Applied || state == gate.Unknown && before == 1; before > 1 || sent != (before == 1) {
			q.t.Fatalf("%s is %s after %d calls", p.ID, state, before)
		}
		got, err := q.execute(p)
		if state == gate.Pending && (got.State != gate.Applied || q.calls(i+1) != 1) || state != gate.Pending && (err == nil || q.calls(i+1) != before) {
			q.t.Fatalf("%s was %s, and approving it gave %s (%v) and %d calls in all", p.ID, state, got.State, err, q.calls(i+1))
		}
	}
	q.wantVerified()
}

const (
	stepsReturned = "approved returned"
	stepsUnknown  = "approved claimed unknown"
	stepsApplied  = "approved claimed applied"
)

func TestKillAtEveryWriteOfAQueue(t *testing.T) {
	t.Parallel()
	atEveryWrite(t, 10, func(t *testing.T, kill *killPoint) {
		q := newBusyQueue(t)
		var answer api.Proposal
		kill.during(q.fixture, func() (err error) {
			q.upstream.On("send", "")
			answer, err = q.agent.Status(ctx, q.queued.ID, time.Minute)
			return err
		})
		q.restart()
		switch {
		case answer.State == gate.Applied:
			q.wantSteps(q.running, stepsApplied)
			q.wantSteps(q.queued, stepsApplied)
		case q.wantSteps(q.running, stepsUnknown, stepsApplied) == stepsUnknown:
			q.wantSteps(q.queued, stepsReturned)
		default:
			q.wantSteps(q.queued, stepsReturned, stepsUnknown, stepsApplied)
		}
		q.wantEachSentOnce()
	})
}

func TestKillAtEveryWriteOfACancellation(t *testing.T) {
	t.Parallel()
	atEveryWrite(t, 8, func(t *testing.T, kill *killPoint) {
		q := newBusyQueue(t)
		var revoked, cancelled api.Proposal
		kill.during(q.fixture, func() error {
			var errQueued, errRunning error
			revoked, errQueued = q.Reviewer.Decide(ctx, api.Cancel, q.queued.ID, q.queued.Digest)
			cancelled, errRunning = q.Reviewer.Decide(ctx, api.Cancel, q.running.ID, q.running.Digest)
			return cmp.Or(errQueued, errRunning)
		})
		q.restart()
		if steps := q.wantSteps(q.queued, stepsReturned, "approved revoked"); revoked.ID != "" && steps == stepsReturned {
			t.Error("an acknowledged revocation was lost")
		}
		q.wantSteps(q.running, stepsUnknown, "approved claimed cancelled unknown")
		if code := q.Review(q.running.ID).Code; cancelled.ID != "" && code != gate.CodeCancelled {
			t.Errorf("an acknowledged cancellation has the code %s", code)
		}
		q.wantEachSentOnce()
	})
}

func TestKillAtEveryWriteOfARecovery(t *testing.T) {
	t.Parallel()
	atEveryWrite(t, 8, func(t *testing.T, kill *killPoint) {
		q := newBusyQueue(t)
		q.Kill()
		q.awaitUpstreamExit()
		kill.duringStart(q.fixture)
		q.restart()
		q.wantSteps(q.running, stepsUnknown)
		q.wantSteps(q.queued, stepsReturned)
		q.wantEachSentOnce()
	})
}

func TestKillAtEveryWriteOfAWithdrawal(t *testing.T) {
	t.Parallel()
	atEveryWrite(t, 3, func(t *testing.T, kill *killPoint) {
		f := newFixture(t, "").start()
		p := f.prepare(api.KindPlan)
		var answer api.Proposal
		kill.during(f, func() (err error) {
			answer, err = f.agent.Withdraw(ctx, p.ID)
			return err
		})
		f.Start()
		if f.wantSteps(p, "", "withdrawn") == "" && answer.ID != "" {
			t.Error("an acknowledged withdrawal was lost")
		}
		_, err := f.agent.Withdraw(ctx, p.ID)
		dt.Must(t, err)
		_, err = f.execute(p)
		dt.WantCode(t, err, gate.CodeWrongState)
		f.wantSteps(p, "withdrawn")
		f.wantEffects(p, 0)
		f.wantVerified()
	})
}
