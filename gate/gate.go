// Package gate is the lifecycle of a proposal: who may move it, from where to where, and what
// is recorded when they do.
//
// A caller holds either a Proposer or a Reviewer, and only a Reviewer has methods that decide.
// Every step goes through change.step, which consults the transition table and writes the
// proposal and its audit event in one transaction. The package knows no socket, no database
// and no payload format, and imports nothing else of ours.
package gate

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

// Policy is the settings in force.
type Policy struct {
	// Owner is the reviewer's UID. While it is nil nobody may review.
	Owner *uint32
	// Service is the UID that the daemon runs as.
	Service    uint32
	TTL        time.Duration
	MaxPending int
	Kinds      map[KindName]Kind
}

// Gate holds every proposal.
type Gate struct {
	store  Store
	log    *slog.Logger
	policy atomic.Pointer[Policy]
	roster roster
	news   news
	alarm  alarm

	// open ends when the gate drains, which releases waiters.
	open  context.Context
	drain context.CancelFunc
	// working is read-held from a claim to its result, so that Close can wait for both.
	working sync.RWMutex
	sweeper sync.WaitGroup

	reporter sync.WaitGroup
	closed   chan struct{}
}

// Open starts a gate on a store. What an earlier process left running becomes unknown.
func Open(store Store, policy Policy, log *slog.Logger) (*Gate, error) {
	g := &Gate{store: store, log: log, closed: make(chan struct{}), alarm: alarm{ring: make(chan struct{}, 1)}}
	g.policy.Store(&policy)
	g.open, g.drain = context.WithCancel(context.Background())
	if err := g.roster.load(store); err != nil {
		return nil, fmt.Errorf("cannot read the agents: %w", err)
	}
	if err := g.recoverRunning(); err != nil {
		return nil, fmt.Errorf("cannot record interrupted work: %w", err)
	}
	if err := g.recoverRestored(); err != nil {
		return nil, fmt.Errorf("cannot close what was open in the backup: %w", err)
	}
	g.sweeper.Go(g.sweep)
	g.reporter.Go(func() { g.reportHeads(g.closed) })
	return g, nil
}

// Configure puts a new policy in force.
func (g *Gate) Configure(policy Policy) { g.policy.Store(&policy) }

// Close releases waiters, refuses new claims, and returns when claimed work is finished.
func (g *Gate) Close() {
	g.drain()
	g.working.Lock()
	defer g.working.Unlock()
	g.sweeper.Wait()
	close(g.closed)
	g.reporter.Wait()
}

// Note records an event that moves no proposal.
func (g *Gate) Note(e Event) error {
	return g.update(func(c *change) error { return c.record(e, 0, nil) })
}

func (g *Gate) daemon() Actor { return Actor{Role: RoleDaemon, UID: g.policy.Load().Service} }

func (g *Gate) kind(name KindName) (Kind, error) {
	if kind, ok := g.policy.Load().Kinds[name]; ok {
		return kind, nil
	}
	return nil, Errorf(CodeInvalid, "there is no kind of proposal called %q", name)
}

// attachment never returns bytes other than those that a's digest names.
func (g *Gate) attachment(a Stored) ([]byte, error) {
	b, err := g.store.Attachment(a.Event)
	if err == nil && Digest(b) != a.Digest {
		err = errors.New("they do not match their digest; run `aactl log --verify`")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the bytes stored with event %d: %w", a.Event, err)
	}
	return b, nil
}

// eventAt returns the event numbered seq or, in a log that has lost it, the next one. It is nil past the end.
func eventAt(log Reader, seq int64) (*Event, error) {
	found, err := log.Events(EventQuery{After: seq - 1, Limit: 1})
	if len(found) == 0 {
		return nil, err
	}
	return &found[0], err
}

func notFound(id string) error { return Errorf(CodeNotFound, "there is no proposal %.64q", id) }

// now is as exact as the store, so that a time reads back as it was hashed.
func now() time.Time { return time.UnixMilli(time.Now().UnixMilli()).UTC() }
