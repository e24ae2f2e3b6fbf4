package gate

import (
	"context"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Agent is a token and a UID together.
type Agent struct {
	// ID is never reused, so a later agent of the same name inherits nothing.
	ID          int64
	Name        string
	UID         uint32
	TokenHash   string
	Cooperative bool
	Created     time.Time
}

// IsName reports whether s can name an agent or an upstream. Such a name is safe in a path, a unit or a command.
func IsName(s string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	return s != "" && len(s) <= 64 && strings.Contains(letters, s[:1]) && strings.Trim(s, letters+"._-") == ""
}

// CheckUID refuses the UIDs that the kernel reports for callers it cannot name.
func CheckUID(uid uint32) error {
	if uid == 65534 || uid == math.MaxUint32 {
		return Errorf(CodeInvalid, "UID %d stands for any unmapped user; use an account of its own", uid)
	}
	return nil
}

// canApprove reports whether uid is the reviewer, or could become it or rewrite its decisions.
func (p *Policy) canApprove(uid uint32) bool {
	return uid == 0 || uid == p.Service || p.IsOwner(uid)
}

// IsOwner reports whether uid is the reviewer.
func (p *Policy) IsOwner(uid uint32) bool { return p.Owner != nil && *p.Owner == uid }

// Proposer returns the handle of the agent that has this token and runs as uid.
func (g *Gate) Proposer(token string, uid uint32) (*Proposer, error) {
	a := g.agents.current.Load().byToken[Digest([]byte(token))]
	if a == nil || a.UID != uid || a.valid.Err() != nil {
		return nil, Errorf(CodeUnauthorized, "this token is not that of an agent with UID %d", uid)
	}
	// The owner can change after an agent was added.
	if !a.Cooperative && g.policy.Load().canApprove(uid) {
		return nil, Errorf(CodeUnauthorized, "agent %s runs as UID %d, which can now approve; give it another account", a.Name, uid)
	}
	return &Proposer{gate: g, agent: a}, nil
}

// HasAgent reports whether any agent runs as uid.
func (g *Gate) HasAgent(uid uint32) bool { return g.agents.current.Load().uids[uid] }

// agentRegistry holds the stored agents in memory, so that a bad token costs no query.
type agentRegistry struct {
	// changing is held from the start of a change to the agents until it is loaded.
	changing sync.Mutex
	current  atomic.Pointer[agentSet]
}

type agentSet struct {
	byToken     map[string]*liveAgent
	byName      map[string]*liveAgent
	uids        map[uint32]bool
	cooperative bool
}

// liveAgent is an agent with one token. valid ends when that token does, which also ends its waits.
type liveAgent struct {
	Agent
	valid  context.Context
	revoke context.CancelFunc
	// uploading is the size of its uploads that are under way.
	uploading atomic.Int64
}

func (r *agentRegistry) cooperative() bool { return r.current.Load().cooperative }

// author returns the agent that proposed p, or nil if it has been removed.
func (r *agentRegistry) author(p Proposal) *liveAgent {
	if a := r.current.Load().byName[p.Agent]; a != nil && a.ID == p.AgentID {
		return a
	}
	return nil
}

func (r *agentRegistry) load(store Reader) error {
	stored, err := store.Agents()
	if err != nil {
		return err
	}
	old := r.current.Load()
	next := &agentSet{byToken: map[string]*liveAgent{}, byName: map[string]*liveAgent{}, uids: map[uint32]bool{}}
	for _, a := range stored {
		var live *liveAgent
		if old != nil {
			live = old.byToken[a.TokenHash]
		}
		if live == nil || live.valid.Err() != nil {
			live = &liveAgent{Agent: a}
			live.valid, live.revoke = context.WithCancel(context.Background())
		}
		next.byToken[a.TokenHash], next.byName[a.Name], next.uids[a.UID] = live, live, true
		next.cooperative = next.cooperative || a.Cooperative
	}
	r.current.Store(next)
	return nil
}
