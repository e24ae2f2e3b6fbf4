package faults

import (
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

// ledger holds what the clients sent and what was acknowledged, and compares it with the log and the
// destinations. A check reads only what is new since the last.
type ledger struct {
	*fixture
	serial, answers atomic.Int64
	// approved is the digest that the owner tried to approve, by ID; plans is the ID, by arguments.
	approved, plans sync.Map

	mu           sync.Mutex
	acknowledged []api.Proposal

	head      gate.Head
	events    map[string][]gate.Event
	titles    map[string]bool
	files     map[string]os.FileInfo
	called    map[string]bool
	order     queueOrder
	planSteps map[gate.EventType]int
}

func newLedger(f *fixture) *ledger {
	return &ledger{
		fixture: f, events: map[string][]gate.Event{}, titles: map[string]bool{}, files: map[string]os.FileInfo{}, called: map[string]bool{},
		order: queueOrder{}, planSteps: map[gate.EventType]int{},
	}
}

func (l *ledger) acknowledge(p api.Proposal) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.acknowledged = append(l.acknowledged, p)
	l.answers.Add(1)
}

// check runs after a restart, while no client does.
func (l *ledger) check() {
	moved := l.readLog()
	for _, p := range l.acknowledged {
		if !slices.ContainsFunc(l.events[p.ID], func(e gate.Event) bool { return e.State == p.State && e.Digest == p.Digest }) {
			l.t.Errorf("%s was acknowledged as %s, which the log has lost", p.ID, p.State)
		}
	}
	l.acknowledged = nil
	for _, arguments := range append(l.upstream.Calls("set"), l.upstream.Calls("send")...) {
		stored, _ := l.plans.Load(arguments)
		id, _ := stored.(string)
		if l.called[id] || !l.claimed(id) {
			l.t.Errorf("the call with %s is repeated or has no claim: %+v", arguments, l.events[id])
		}
		l.called[id] = true
	}
	l.upstream.Put("calls", "")
	l.upstream.Put("pids", "")
	for id, last := range moved {
		l.checkProposal(id, last)
	}
}

// readLog follows the chain from the last check's head, and returns the last event of each proposal that moved.
func (l *ledger) readLog() map[string]gate.Event {
	moved := map[string]gate.Event{}
	for {
		events, err := l.Reviewer.Events(ctx, gate.EventQuery{After: l.head.Seq, Limit: gate.MaxEvents}, 0)
		dt.Must(l.t, err)
		if len(events) == 0 {
			return moved
		}
		for _, e := range events {
			if e.Seq != l.head.Seq+1 || e.Hash != e.Sum(l.head.Hash) {
				l.t.Fatalf("event %d does not follow from %+v", e.Seq, l.head)
			}
			l.head = gate.Head{Seq: e.Seq, Hash: e.Hash}
			if e.Seal != "" {
				l.checkStep(e)
				l.events[e.ProposalID], moved[e.ProposalID] = append(l.events[e.ProposalID], e), e
			}
		}
	}
}

func (l *ledger) checkStep(e gate.Event) {
	earlier := l.events[e.ProposalID]
	if l.order.follow(l.t, e); e.Kind == api.KindPlan {
		l.planSteps[e.Type]++
	}
	if e.Type == gate.EventReturned && l.claimed(e.ProposalID) {
		l.t.Errorf("a plan went back to pending after %+v", earlier)
	}
	if approved, _ := l.approved.Load(e.ProposalID); (e.State == gate.Approved || e.State == gate.Running) && approved != e.Digest {
		l.t.Errorf("the owner never approved %+v", e)
	}
	if e.Type == gate.EventClaimed && (l.claimed(e.ProposalID) || earlier[len(earlier)-1].State != gate.Approved) {
		l.t.Errorf("a claim follows %+v", earlier)
	}
	if e.Type == gate.EventProposed && e.Kind != api.KindPlan {
		if l.titles[e.Title] {
			l.t.Errorf("sending %s again made a second proposal", e.Title)
		}
		l.titles[e.Title] = true
	}
}

func (l *ledger) claimed(id string) bool {
	return slices.ContainsFunc(l.events[id], func(e gate.Event) bool { return e.Type == gate.EventClaimed })
}

func (l *ledger) checkProposal(id string, last gate.Event) {
	p := l.Review(id).Proposal
	if p.State != last.State || p.Digest != last.Digest || p.State == gate.Running || p.Queued {
		l.t.Errorf("%s is %s after %+v", id, p.State, last)
	}
	happened := l.called[id]
	if p.Kind == api.KindDocument && l.effects(p) == 1 {
		happened = true
		l.checkFile(id)
	}
	if p.State != gate.Unknown {
		if p.State != gate.Abandoned && happened != (p.State == doneState(p.Kind)) {
			l.t.Errorf("%s is %s, and its effect having happened is %v", id, p.State, happened)
		}
		return
	}
	if _, err := l.Reviewer.Decide(ctx, api.Reconcile, id, p.Digest); err != nil {
		if happened && p.Kind == api.KindDocument {
			l.t.Errorf("cannot reconcile a whole file: %v", err)
		}
		l.Decide(api.Abandon, p)
	}
}

// checkFile tests that a file has a claim, and is the same file that was first seen.
func (l *ledger) checkFile(id string) {
	info, err := os.Stat(l.ExportPath(id))
	dt.Must(l.t, err)
	if first, seen := l.files[id]; !l.claimed(id) || seen && (!os.SameFile(first, info) || !first.ModTime().Equal(info.ModTime())) {
		l.t.Errorf("the file of %s is unclaimed or was written again", id)
	}
	l.files[id] = info
}

// checkAll looks at every file, and has aactl verify all of the log.
func (l *ledger) checkAll() {
	entries, err := os.ReadDir(l.Exports())
	dt.Must(l.t, err)
	if len(entries) != len(l.files) {
		l.t.Errorf("there are %d files, want %d", len(entries), len(l.files))
	}
	for _, entry := range entries {
		l.checkFile(strings.TrimSuffix(entry.Name(), ".md"))
	}
	l.wantVerified()
}
