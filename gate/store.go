package gate

import (
	"errors"
	"time"
)

// ErrAbsent is a store's answer when no record matches.
var ErrAbsent = errors.New("no such record")

// Store keeps proposals, agents and the log.
//
// No method takes a context: a caller that hangs up must not undo the record of an effect.
type Store interface {
	Reader
	// Update runs change alone. When it returns nil, all that change wrote is on disk;
	// otherwise none of it is.
	Update(change func(Tx) error) error
}

// Reader reads what is committed or, inside a Tx, what that has written too.
type Reader interface {
	Proposal(id string) (Proposal, error)
	// IDs returns up to limit IDs that start with prefix.
	IDs(prefix string, limit int) ([]string, error)
	Proposals(Query) ([]Proposal, error)
	// Expirable returns up to limit proposals that can expire, the earliest deadline first.
	Expirable(limit int) ([]Proposal, error)
	// Count returns how many proposals are in a state that needs attention.
	Count(State) (int, error)
	Attachment(event int64) ([]byte, error)
	Agents() ([]Agent, error)
	Pins(upstream string) ([]Pin, error)
	Events(EventQuery) ([]Event, error)
	Head() (Head, error)
	// Namesake returns the last proposal before p with its agent, kind and title, if that is a recent one.
	Namesake(p Proposal) (Proposal, error)
	// Unlogged returns the ID of the first proposal that no event proposed.
	Unlogged() (string, error)
	// Restored reports whether the store was put back from a backup, until ClearRestored.
	Restored() (bool, error)
}

// Tx is one atomic change.
type Tx interface {
	Reader
	// Keyed returns the proposal that an agent's request key is bound to.
	Keyed(agent int64, key string) (Proposal, error)
	// Latest returns an agent's newest proposal with that Request.
	Latest(agent int64, request string) (Proposal, error)
	// Pending returns how many of an agent's proposals are pending.
	Pending(agent int64) (int, error)

	// Insert stores a new proposal, bound to key unless that is empty.
	Insert(p Proposal, key string) error
	// Alias binds one more key to p, and returns how many it has bound this way.
	Alias(p Proposal, key string) (int, error)
	// Swap replaces old, and fails unless exactly that version was stored.
	Swap(old, next Proposal) error
	// Append adds to the log. follows is the previous event of the same proposal, or zero.
	Append(e Event, follows int64, attachment []byte) error

	// PutAgent stores a new agent if a.ID is zero, and otherwise its new token.
	PutAgent(a Agent) error
	DeleteAgent(id int64) error
	ClearRestored() error
	PutPin(upstream string, pin Pin) error
}

// Query selects proposals, newest first. A zero field selects all.
type Query struct {
	AgentID int64
	Kind    KindName
	State   State
	Request string
	// Before is the Seq at which the previous page ended.
	Before int64
	Limit  int
}

// EventQuery selects events, oldest first. A zero field selects all.
type EventQuery struct {
	ProposalID   string
	Agent        string
	Since, Until time.Time
	// After is the Seq at which the previous page ended.
	After int64
	Limit int
}
