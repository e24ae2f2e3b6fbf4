package gate_test

import (
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/export"
	"agentapprovals/gate"
	"agentapprovals/gate/checkpoint"
	"agentapprovals/gate/document"
	"agentapprovals/store"
)

const (
	ownerUID, agentUID = 1000, 1001
	ttl                = time.Hour
)

// rig is a gate on the real store. It stands between the two, so that a test can choose the
// moment at which something else happens, which no caller of the built daemon can.
type rig struct {
	gate.Store
	t      *testing.T
	gate   *gate.Gate
	owner  *gate.Reviewer
	policy gate.Policy
	folder export.Folder
	close  func()

	// Each runs once: before the next transaction, after it, and after the next read of the log.
	beforeUpdate, afterUpdate, afterEvents func()
	// appendErr fails every write to the log, and damage is added to every payload that is read.
	appendErr error
	damage    string
}

func newRig(t *testing.T) *rig {
	t.Helper()
	state := t.TempDir()
	dt.Must(t, os.Mkdir(filepath.Join(state, store.FolderName), 0o700))
	s, err := store.Open(state)
	dt.Must(t, err)
	r := &rig{Store: s, t: t, folder: export.Folder(t.TempDir())}
	r.policy = gate.Policy{Owner: new(uint32(ownerUID)), TTL: ttl, MaxPending: 10, MaxStoredBytes: 1 << 30, Kinds: map[gate.KindName]gate.Kind{
		api.KindDocument: document.Kind{Rules: rules, Destination: r.folder}, api.KindCheckpoint: checkpoint.Kind{},
	}}
	r.gate, err = gate.Open(r, r.policy, slog.New(slog.DiscardHandler))
	dt.Must(t, err)
	r.close = sync.OnceFunc(r.gate.Close)
	t.Cleanup(func() {
		r.close()
		dt.Must(t, s.Close())
	})
	r.owner, err = r.gate.Reviewer(ownerUID)
	dt.Must(t, err)
	return r
}

func (r *rig) setKind(name gate.KindName, kind gate.Kind) {
	r.policy.Kinds = maps.Clone(r.policy.Kinds) // The gate reads the old map meanwhile.
	r.policy.Kinds[name] = kind
	r.gate.Configure(r.policy)
}

var rules = document.Rules{MaxBytes: 4096}

func once(hook *func()) {
	if f := *hook; f != nil {
		*hook = nil
		f()
	}
}

func (r *rig) Update(room gate.Room, change func(gate.Tx) error) error {
	once(&r.beforeUpdate)
	defer once(&r.afterUpdate)
	return r.Store.Update(room, func(tx gate.Tx) error {
		if r.appendErr != nil {
			tx = unlogged{tx, r.appendErr}
		}
		return change(tx)
	})
}

func (r *rig) Events(q gate.EventQuery) ([]gate.Event, error) {
	defer once(&r.afterEvents)
	return r.Store.Events(q)
}

func (r *rig) EventBytes(event int64) ([]byte, error) {
	b, err := r.Store.EventBytes(event)
	return append(b, r.damage...), err
}

// Expirable keeps the sweeper idle, since no promise may rest on it.
func (*rig) Expirable(int) ([]gate.Proposal, error) { return nil, nil }

type unlogged struct {
	gate.Tx
	err error
}

func (u unlogged) Append(gate.Event, []byte) error { return u.err }

func (r *rig) agent(name string, cooperative bool) *gate.Proposer {
	r.t.Helper()
	_, err := r.owner.AddAgent(gate.Agent{Name: name, UID: agentUID, TokenHash: gate.Digest([]byte(name)), Cooperative: cooperative})
	dt.Must(r.t, err)
	a, err := r.gate.Proposer(name, agentUID)
	dt.Must(r.t, err)
	return a
}

func (r *rig) remove(name string) {
	r.t.Helper()
	_, err := r.owner.RemoveAgent(name)
	dt.Must(r.t, err)
}

// must ends the test on a refusal, and returns the target of the next decision.
func (r *rig) must(v gate.View, err error) gate.Target {
	r.t.Helper()
	dt.Must(r.t, err)
	return gate.Target{ID: v.ID, Digest: v.Payload.Digest}
}

func (r *rig) propose(a *gate.Proposer, title string) gate.Target {
	r.t.Helper()
	return r.must(a.Propose(r.t.Context(), gate.Submission{Kind: api.KindDocument, Request: []byte(dt.Document(title)), Key: "key"}))
}

func (r *rig) approved(a *gate.Proposer) gate.Target {
	r.t.Helper()
	return r.must(r.owner.Approve(r.t.Context(), r.propose(a, "A")))
}

func (r *rig) wantStored(p gate.Target, want gate.State) {
	r.t.Helper()
	got, err := r.Proposal(p.ID)
	if err != nil || got.State != want {
		r.t.Fatalf("%s is stored as %s (%v), want %s", p.ID, got.State, err, want)
	}
}
