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

// ledger holds what the clients sent and were acknowledged, and compares it with the log and the
// destinations. A check reads only what is new since the last.
type ledger struct {
	*fixture
	serial, answers atomic.Int64
	// approved is the digest that the owner tried to approve, by ID; plans is the ID, by arguments.
	approved, plans sync.Map

	mu           sync.Mutex
	acknowledged []api.Proposal

	head    gate.Head
	events  map[string][]gate.Event
	titles  map[string]bool
	files   map[string]os.FileInfo
	called  map[string]bool
	unknown int
}

func newLedger(f *fixture) *ledger {
	return &ledger{fixture: f, events: map[string][]gate.Event{}, titles: map[string]bool{}, files: map[string]os.FileInfo{}, called: map[string]bool{}}
}

func (b *ledger) acknowledge(p api.Proposal) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.acknowledged = append(b.acknowledged, p)
	b.answers.Add(1)
}

// check runs after a restart, while no client does.
func (b *ledger) check() {
	moved := b.readLog()
	for _, p := range b.acknowledged {
		if !slices.ContainsFunc(b.events[p.ID], func(e gate.Event) bool { return e.State == p.State && e.Digest == p.Digest }) {
			b.t.Errorf("%s was acknowledged as %s, which the log has lost", p.ID, p.State)
		}
	}
	b.acknowledged = nil
	for _, arguments := range append(b.upstream.Calls("set"), b.upstream.Calls("send")...) {
		stored, _ := b.plans.Load(arguments)
		id, _ := stored.(string)
		if b.called[id] || !b.claimed(id) {
			b.t.Errorf("the call with %s is repeated or has no claim: %+v", arguments, b.events[id])
		}
		b.called[id] = true
	}
	b.upstream.Put("calls", "")
	b.upstream.Put("pids", "")
	for id, last := range moved {
		b.checkProposal(id, last)
	}
}

// readLog follows the chain from the last check's head, and returns the last event of each proposal that moved.
func (b *ledger) readLog() map[string]gate.Event {
	moved := map[string]gate.Event{}
	for {
		events, err := b.Reviewer.Events(ctx, gate.EventQuery{After: b.head.Seq, Limit: gate.MaxEvents}, 0)
		dt.Must(b.t, err)
		if len(events) == 0 {
			return moved
		}
		for _, e := range events {
			if e.Seq != b.head.Seq+1 || e.Hash != e.Sum(b.head.Hash) {
				b.t.Fatalf("event %d does not follow from %+v", e.Seq, b.head)
			}
			b.head = gate.Head{Seq: e.Seq, Hash: e.Hash}
			if e.Seal != "" {
				b.checkStep(e)
				b.events[e.ProposalID], moved[e.ProposalID] = append(b.events[e.ProposalID], e), e
			}
		}
	}
}

func (b *ledger) checkStep(e gate.Event) {
	earlier := b.events[e.ProposalID]
	if approved, _ := b.approved.Load(e.ProposalID); (e.State == gate.Approved || e.State == gate.Running) && approved != e.Digest {
		b.t.Errorf("the owner never approved %+v", e)
	}
	if e.Type == gate.EventClaimed && (b.claimed(e.ProposalID) || earlier[len(earlier)-1].State != gate.Approved) {
		b.t.Errorf("a claim follows %+v", earlier)
	}
	if e.Type == gate.EventProposed && e.Kind != api.KindPlan {
		if b.titles[e.Title] {
			b.t.Errorf("sending %s again made a second proposal", e.Title)
		}
		b.titles[e.Title] = true
	}
}

func (b *ledger) claimed(id string) bool {
	return slices.ContainsFunc(b.events[id], func(e gate.Event) bool { return e.Type == gate.EventClaimed })
}

func (b *ledger) checkProposal(id string, last gate.Event) {
	p := b.Review(id).Proposal
	if p.State != last.State || p.Digest != last.Digest || p.State == gate.Running {
		b.t.Errorf("%s is %s after %+v", id, p.State, last)
	}
	happened := b.called[id]
	if p.Kind == api.KindDocument && b.effects(p) == 1 {
		happened = true
		b.checkFile(id)
	}
	if p.State != gate.Unknown {
		if p.State != gate.Abandoned && happened != (p.State == doneState(p.Kind)) {
			b.t.Errorf("%s is %s, and its effect having happened is %v", id, p.State, happened)
		}
		return
	}
	b.unknown++
	if _, err := b.Reviewer.Decide(ctx, api.Reconcile, id, p.Digest); err != nil {
		if happened && p.Kind == api.KindDocument {
			b.t.Errorf("cannot reconcile a whole file: %v", err)
		}
		b.Decide(api.Abandon, p)
	}
}

// checkFile tests that a file has a claim, and is the very one that was first seen.
func (b *ledger) checkFile(id string) {
	info, err := os.Stat(b.ExportPath(id))
	dt.Must(b.t, err)
	if first, seen := b.files[id]; !b.claimed(id) || seen && (!os.SameFile(first, info) || !first.ModTime().Equal(info.ModTime())) {
		b.t.Errorf("the file of %s is unclaimed or was written again", id)
	}
	b.files[id] = info
}

// checkWhole looks at every file, and has aactl verify all of the log.
func (b *ledger) checkWhole() {
	entries, err := os.ReadDir(b.Exports())
	dt.Must(b.t, err)
	if len(entries) != len(b.files) {
		b.t.Errorf("there are %d files, want %d", len(entries), len(b.files))
	}
	for _, entry := range entries {
		b.checkFile(strings.TrimSuffix(entry.Name(), ".md"))
	}
	b.wantVerified()
}
