package daemon_test

import (
	"context"
	"testing"
	"time"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

type answer struct {
	api.Proposal
	err error
}

// waitFor returns once the agent is waiting for p. It needs a limit of one waiter, whose refusal tells it so.
func waitFor(t *testing.T, a *dt.Agent, p api.Proposal) <-chan answer {
	t.Helper()
	answers := make(chan answer, 2)
	for range 2 {
		go func() {
			p, err := a.Status(ctx, p.ID, api.MaxWait)
			answers <- answer{p, err}
		}()
	}
	dt.WantCode(t, (<-answers).err, gate.CodeLimit)
	return answers
}

func TestDecisionWakesTheWaiter(t *testing.T) {
	d := dt.Start(t, "[limits]\nwaiters = 1")
	a := d.Agent("a")
	p := a.Submit(dt.Document("T"))
	waiter := waitFor(t, a, p)
	d.Decide(api.Approve, p)
	got := <-waiter
	dt.Must(t, got.err)
	want(t, "the answer", got.State, gate.Approved)
}

func TestGivingUpDecidesNothing(t *testing.T) {
	d := dt.Start(t, "")
	a := d.Agent("a")
	p := a.Submit(dt.Document("T"))
	got, err := a.Status(ctx, p.ID, 50*time.Millisecond)
	dt.Must(t, err)
	want(t, "the state after a time-out", got.State, gate.Pending)

	dropped, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	_, err = a.Status(dropped, p.ID, time.Minute)
	want(t, "the dropped call failing", err != nil, true)
	d.Decide(api.Approve, p)
	got, err = a.Status(ctx, p.ID, time.Minute)
	dt.Must(t, err)
	want(t, "the state on reconnect", got.State, gate.Approved)
}

func TestStopReleasesWaiters(t *testing.T) {
	d := dt.Start(t, "[limits]\nwaiters = 1")
	a := d.Agent("a")
	waiter := waitFor(t, a, a.Submit(dt.Document("T")))
	d.Stop()
	got := <-waiter
	dt.Must(t, got.err)
	want(t, "the answer", got.State, gate.Pending)
}
