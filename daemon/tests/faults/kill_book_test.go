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

// killBook holds what the clients sent and were told, and compares it with the log and the
// destinations. A check reads only what is new since the last.
type killBook struct {
	*crashRig
	serial, answers atomic.Int64
	// meant is the digest that the owner tried to approve, by ID; plans is the ID, by arguments.
	meant, plans sync.Map

	mu   sync.Mutex
	told []api.Proposal

	head    gate.Head
	trails  map[string][]gate.Event
	titles  map[string]bool
	files   map[string]os.FileInfo
	called  map[string]bool
	unknown int
}

func newKillBook(r *crashRig) *killBook {
	return &killBook{crashRig: r, trails: map[string][]gate.Event{}, titles: map[string]bool{}, files: map[string]os.FileInfo{}, called: map[string]bool{}}
}

func (b *killBook) acknowledge(p api.Proposal) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.told = append(b.told, p)
	b.answers.Add(1)
}

// check runs after a restart, while no client does.
func (b *killBook) check() {
	moved := b.readLog()
	for _, p := range b.told {
		if !slices.ContainsFunc(b.trails[p.ID], func(e gate.Event) bool { return e.State == p.State && e.Digest == p.Digest }) {
			b.t.Errorf("%s was acknowledged as %s, which the log has lost", p.ID, p.State)
		}
	}
	b.told = nil
	for _, arguments := range append(b.u.Calls("set"), b.u.Calls("send")...) {
		stored, _ := b.plans.Load(arguments)
		id, _ := stored.(string)
		if b.called[id] || !b.claimed(id) {
			b.t.Errorf("the call with %s is repeated or has no claim: %+v", arguments, b.trails[id])
		}
		b.called[id] = true
	}
	b.u.Put("calls", "")
	b.u.Put("pids", "")
	for id, last := range moved {
		b.checkProposal(id, last)
	}
}

// readLog follows the chain from the last check's head, and returns the last event of each proposal that moved.
func (b *killBook) readLog() map[string]gate.Event {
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
				b.trails[e.ProposalID], moved[e.ProposalID] = append(b.trails[e.ProposalID], e), e
			}
		}
	}
}

func (b *killBook) checkStep(e gate.Event) {
	trail := b.trails[e.ProposalID]
	if meant, _ := b.meant.Load(e.ProposalID); (e.State == gate.Approved || e.State == gate.Running) && meant != e.Digest {
		b.t.Errorf("the owner never approved %+v", e)
	}
	if e.Type == gate.EventClaimed && (b.claimed(e.ProposalID) || trail[len(trail)-1].State != gate.Approved) {
		b.t.Errorf("a claim follows %+v", trail)
	}
	if e.Type == gate.EventProposed && e.Kind != api.KindPlan {
		if b.titles[e.Title] {
			b.t.Errorf("sending %s again made a second proposal", e.Title)
		}
		b.titles[e.Title] = true
	}
}

func (b *killBook) claimed(id string) bool {
	return slices.ContainsFunc(b.trails[id], func(e gate.Event) bool { return e.Type == gate.EventClaimed })
}

func (b *killBook) checkProposal(id string, last gate.Event) {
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
		if p.State != gate.Abandoned && happened != (p.State == crashDone(p.Kind)) {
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
func (b *killBook) checkFile(id string) {
	info, err := os.Stat(b.ExportPath(id))
	dt.Must(b.t, err)
	if first, seen := b.files[id]; !b.claimed(id) || seen && (!os.SameFile(first, info) || !first.ModTime().Equal(info.ModTime())) {
		b.t.Errorf("the file of %s is unclaimed or was written again", id)
	}
	b.files[id] = info
}

// checkWhole looks at every file, and has aactl verify all of the log.
func (b *killBook) checkWhole() {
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
