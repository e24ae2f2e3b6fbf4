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
	r := newCrashRig(t, "")
	r.Start()
	book, s := newKillBook(r), seed(t)
	dice := rand.New(rand.NewPCG(s, 0))
	lanes := make([]*killLane, 4)
	for i := range lanes {
		lanes[i] = &killLane{book: book, agent: r.Agent(fmt.Sprint("a", i)), dice: rand.New(rand.NewPCG(s, uint64(i+1)))}
	}
	kills, early := scale(15, 1000), 0
	for kill := 1; kill <= kills; kill++ {
		var load sync.WaitGroup
		for _, lane := range lanes {
			load.Go(lane.run)
		}
		// Counting answers keeps the load the same on a slow machine; the sleep lands between two of them.
		goal := book.answers.Load() + dice.Int64N(40)
		dt.Eventually(t, "answers", func() bool { return book.answers.Load() >= goal || t.Failed() })
		time.Sleep(time.Duration(dice.Int64N(int64(3 * time.Millisecond))))
		r.Kill()
		load.Wait()
		dt.Eventually(t, "the upstream's end", func() bool { return r.u.Alive() == 0 })
		if kill%5 == 0 {
			early++
			r.killStart(time.Millisecond + time.Duration(dice.Int64N(int64(30*time.Millisecond))))
		}
		r.Start()
		book.check()
		if kill%scale(5, 100) == 0 {
			book.checkWhole()
		}
		if t.Failed() {
			t.Fatalf("after kill %d", kill)
		}
	}
	t.Logf("%d kills under load and %d around a start, %d acknowledged operations, %d events, %d files, %d upstream writes, %d unknown outcomes",
		kills, early, book.answers.Load(), book.head.Seq, len(book.files), len(book.called), book.unknown)
	if len(book.files) == 0 || len(book.called) == 0 {
		t.Error("the load lacked a kind of effect")
	}
}

// killStart starts the daemon and kills it after a time that may fall in its recovery.
func (r *crashRig) killStart(after time.Duration) {
	r.Wrap = []string{dt.NeedProgram(r.t, "timeout"), "--foreground", "--signal=KILL", fmt.Sprint(after.Seconds())}
	_ = r.TryStart() // It may or may not get that far.
	dt.Eventually(r.t, "the kill", func() bool { return !r.Running() })
	r.Wrap = nil
}

// killLane is an agent and the owner's answers to it. After a kill it sends again what had no answer.
type killLane struct {
	book  *killBook
	agent *dt.Agent
	dice  *rand.Rand
	steps []func() (api.Proposal, error)
}

func (l *killLane) run() {
	for resent := true; ; resent = false {
		if len(l.steps) == 0 {
			l.plan()
		}
		p, err := l.steps[0]()
		if _, gone := errors.AsType[*apiclient.UnreachableError](err); gone {
			return
		}
		if err == nil {
			l.book.acknowledge(p)
		} else if !killMayRefuse(gate.Refusal(err).Code, resent, len(l.steps) == 1) {
			l.book.t.Errorf("%s: %v", l.agent.Name, err)
			return
		}
		l.steps = l.steps[1:]
	}
}

// killMayRefuse allows a repeat to find its work done, or its digest edited away, and a last step
// to be an export of what the owner did not approve.
func killMayRefuse(code gate.Code, resent, last bool) bool {
	return code == gate.CodeWrongState && (resent || last) || code == gate.CodeConflict && resent
}

// plan draws the next proposal and its fate.
func (l *killLane) plan() {
	var p api.Proposal
	n, owner := l.book.serial.Add(1), l.book.Reviewer
	kind := []gate.KindName{api.KindDocument, api.KindPlan, api.KindCheckpoint}[l.dice.IntN(3)]
	tool, arguments := "send", fmt.Sprintf(`{"count":%d}`, n)
	if l.dice.IntN(2) == 0 {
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
				l.book.plans.Store(arguments, p.ID)
			}
		}
		return p, err
	})
	switch fate := l.dice.IntN(6); {
	case fate == 0:
		add(func() (api.Proposal, error) { return owner.Reject(ctx, p.ID, api.Rejection{Digest: p.Digest}) })
	case fate == 1 && kind == api.KindDocument:
		add(func() (api.Proposal, error) {
			content := []byte(dt.Document(fmt.Sprint("edited-", n)))
			l.book.meant.Store(p.ID, gate.Digest(content))
			return owner.Edit(ctx, p.ID, api.Edit{Digest: p.Digest, Content: content})
		})
	default:
		add(func() (api.Proposal, error) {
			l.book.meant.Store(p.ID, p.Digest)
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
