package gate

import (
	"context"
	"time"
)

// Kind is what sets one sort of proposal apart. The gate owns the lifecycle; a kind owns the payload.
type Kind interface {
	Traits() Traits
	// Draft turns an agent's request into a payload. It carries nothing out.
	Draft(ctx context.Context, request []byte, own Lookup) (Draft, error)
	// Revise turns the reviewer's edit of Editable(payload) into a new payload.
	Revise(ctx context.Context, payload, edit []byte) (Draft, error)
	// Editable returns the part of a payload that the reviewer may change, or nil.
	Editable(payload []byte) []byte
	// Check holds a payload against the rules in force.
	Check(payload []byte) Checks
	// Present says what the proposal means for its agent now. load reads an attachment, and is nil
	// in a list, which stays small.
	Present(p Proposal, load func(Stored) ([]byte, error)) (Content, error)
}

// Lookup returns one of the asking agent's proposals, with its payload.
type Lookup func(id string) (Proposal, []byte, error)

// Effect is implemented by a kind that the daemon carries out.
type Effect interface {
	// Carry makes the effect happen and checks it. The gate calls it at most once for an ID.
	Carry(ctx context.Context, id string, payload []byte) Outcome
	// Verify returns nil if the effect stands exactly as approved, and else the cause. It changes nothing.
	Verify(ctx context.Context, id string, payload []byte) error
}

// Trigger is what sets an approved proposal going.
type Trigger int

// The triggers.
const (
	// OnExport leaves the approval waiting for the agent's call: it can be revoked, expire and be renewed.
	OnExport Trigger = iota + 1
	// OnApproval claims the proposal in the approval's own transaction.
	OnApproval
	// ByAgent has no effect: the agent takes the step itself, and the approval is final.
	ByAgent
)

// Traits are the ways in which a kind's lifecycle differs.
type Traits struct {
	Trigger Trigger
	// Done is the state that a successful effect ends in.
	Done State
	// Unique says that the same request is always the same proposal. Otherwise it can be meant twice.
	Unique bool
}

// Draft is a payload that is not stored yet.
type Draft struct {
	Payload []byte
	Title   string
	Checks  Checks
	// TTL, unless zero, replaces the policy's.
	TTL time.Duration
}

// Outcome is how an effect ended: in the kind's Done state, Failed or Unknown.
type Outcome struct {
	State    State
	Verified bool
	Code     Code
	Message  string
	// Evidence is kept for the kind to present, such as the destination's reply.
	Evidence []byte
}

// Content is what a kind tells the agent about a proposal.
type Content struct {
	// Next is one sentence on what the agent should do now.
	Next string
	// FullTitle, if set, stands in for the stored title, which may be cut short.
	FullTitle string
	// Details are the kind's own members of the answer.
	Details any
}

// Chooser is implemented by a kind whose payload may ask for a choice rather than a yes.
type Chooser interface {
	// Options returns the IDs to choose from, or none.
	Options(payload []byte) ([]string, error)
}
