package faults

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func TestKillAtRandomUnderLoad(t *testing.T) {
	f := newFixture(t, "")
	f.Start()
	ledger, s := newLedger(f), seed(t)
	random := rand.New(rand.NewPCG(s, 0))
	clients := make([]*loadClient, 4)
	for i := range clients {
		clients[i] = &loadClient{ledger: ledger, agent: f.Agent(fmt.Sprint("a", i)), random: rand.New(rand.NewPCG(s, uint64(i+1)))}
	}
	kills, early := scale(15, 1000), 0
	for kill := 1; kill <= kills; kill++ {
		var load sync.WaitGroup
		for _, client := range clients {
			load.Go(client.run)
		}
		// Counting answers keeps the load the same on a slow machine; the sleep lands between two of them.
		goal := ledger.answers.Load() + random.Int64N(40)
		dt.Eventually(t, "answers", func() bool { return ledger.answers.Load() >= goal || t.Failed() })
		time.Sleep(time.Duration(random.Int64N(int64(3 * time.Millisecond))))
		f.Kill()
		load.Wait()
		dt.Eventually(t, "the upstream's end", func() bool { return f.upstream.Alive() == 0 })
		if kill%5 == 0 {
			early++
			f.killStart(time.Millisecond + time.Duration(random.Int64N(int64(30*time.Millisecond))))
		}
		f.Start()
		ledger.check()
		if kill%scale(5, 100) == 0 {
			ledger.checkWhole()
		}
		if t.Failed() {
			t.Fatalf("after kill %d", kill)
		}
	}
	t.Logf("%d kills under load and %d around a start, %d acknowledged operations, %d events, %d files, %d upstream writes, %d unknown outcomes",
		kills, early, ledger.answers.Load(), ledger.head.Seq, len(ledger.files), len(ledger.called), ledger.unknown)
	if len(ledger.files) == 0 || len(ledger.called) == 0 {
		t.Error("the load lacked a kind of effect")
	}
}

// killStart starts the daemon and kills it after a time that may fall in its recovery.
func (f *fixture) killStart(after time.Duration) {
	f.Wrap = []string{dt.NeedProgram(f.t, "timeout"), "--foreground", "--signal=KILL", fmt.Sprint(after.Seconds())}
	_ = f.TryStart() // It may or may not get that far.
	dt.Eventually(f.t, "the kill", func() bool { return !f.Running() })
	f.Wrap = nil
}

// loadClient is an agent and the owner's answers to it. After a kill it sends again what had no answer.
type loadClient struct {
	ledger  *ledger
	agent *dt.Agent
	random  *rand.Rand
	steps []func() (api.Proposal, error)
}

func (l *loadClient) run() {
	for resent := true; ; resent = false {
		if len(l.steps) == 0 {
			l.plan()
		}
		p, err := l.steps[0]()
		if _, gone := errors.AsType[*apiclient.UnreachableError](err); gone {
			return
		}
		if err == nil {
			l.ledger.acknowledge(p)
		} else if !mayBeRefused(gate.Refusal(err).Code, resent, len(l.steps) == 1) {
			l.ledger.t.Errorf("%s: %v", l.agent.Name, err)
			return
		}
		l.steps = l.steps[1:]
	}
}

// mayBeRefused allows a repeat to find its work done, or its digest edited away, and a last step
// to be an export of what the owner did not approve.
func mayBeRefused(code gate.Code, resent, last bool) bool {
	return code == gate.CodeWrongState && (resent || last) || code == gate.CodeConflict && resent
}

// plan draws the next proposal and its fate.
func (l *loadClient) plan() {
	var p api.Proposal
	n, owner := l.ledger.serial.Add(1), l.ledger.Reviewer
	kind := []gate.KindName{api.KindDocument, api.KindPlan, api.KindCheckpoint}[l.random.IntN(3)]
	tool, arguments := "send", fmt.Sprintf(`{"count":%d}`, n)
	if l.random.IntN(2) == 0 {
		tool, arguments = "set", fmt.Sprintf(`{"value":%d}`, 100+n)
	}
	add := func(step func() (api.Proposal, error)) { l.steps = append(l.steps, step) }

	add(func() (_ api.Proposal, err error) {
		key := fmt.Sprint("job-", n)
		switch kind {
		case api.KindDocument:
			p, err = l.agent.ProposeDocument(ctx, dt.Document(key), key)
		case api.KindCheckpoint:
			p, err = l.agent.ProposeCheckpoint(ctx, api.CheckpointRequest{Action: api.Action{Title: key, Action: "deploy", Summary: "Now."}, RequestKey: key})
		case api.KindPlan:
			var called api.Called
			if called, err = l.agent.Call(ctx, "u", "propose_"+tool, []byte(arguments)); err == nil {
				p = *called.Plan
				l.ledger.plans.Store(arguments, p.ID)
			}
		}
		return p, err
	})
	switch fate := l.random.IntN(6); {
	case fate == 0:
		add(func() (api.Proposal, error) { return owner.Reject(ctx, p.ID, api.Rejection{Digest: p.Digest}) })
	case fate == 1 && kind == api.KindDocument:
		add(func() (api.Proposal, error) {
			content := []byte(dt.Document(fmt.Sprint("edited-", n)))
			l.ledger.approved.Store(p.ID, gate.Digest(content))
			return owner.Edit(ctx, p.ID, api.Edit{Digest: p.Digest, Content: content})
		})
	default:
		add(func() (api.Proposal, error) {
			l.ledger.approved.Store(p.ID, p.Digest)
			return owner.Decide(ctx, api.Approve, p.ID, p.Digest)
		})
		if fate == 2 && kind == api.KindDocument {
			add(func() (api.Proposal, error) { return owner.Decide(ctx, api.Revoke, p.ID, p.Digest) })
		}
	}
	if kind == api.KindDocument {
		add(func() (api.Proposal, error) { return l.agent.Export(ctx, p.ID) })
	}
}
