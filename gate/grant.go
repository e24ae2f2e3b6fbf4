package gate

import (
	"context"
	"strings"
	"time"
)

// ViaGrant marks an approval that a grant gave. The event's detail is the grant's ID.
const ViaGrant = "grant"

// Limits on a grant.
const (
	MaxGrantTime      = 7 * 24 * time.Hour
	MaxConditionBytes = 64 << 10
)

// Terms are what a grant allows.
type Terms struct {
	Agent    string `json:"agent"`
	Upstream string `json:"upstream"`
	Tool     string `json:"tool"`
	// Fingerprint is that of the tool's plans. A request may leave it out, and then gets the present one.
	Fingerprint string `json:"fingerprint,omitempty"`
	// When is the condition, in CEL.
	When string `json:"when"`
	// Seconds is how long the grant lasts, and Uses how many plans it may approve.
	Seconds float64 `json:"seconds"`
	Uses    int     `json:"uses"`
}

// Grant is the owner's approval, given in advance, of the plans that fit its terms. It is stored as
// JSON with the event that adds it, and never changes.
type Grant struct {
	ID string `json:"id"`
	Terms
	// Config is a digest of the part of the fingerprint that the config decides.
	Config  string    `json:"config"`
	Owner   uint32    `json:"ownerUid"`
	Created time.Time `json:"createdAt"`
	Expires time.Time `json:"expiresAt"`
}

// GrantEnd is why a grant ended.
type GrantEnd string

// The causes, each of which completes "the grant ended because".
const (
	GrantExpired      GrantEnd = "its time ran out"
	GrantUsedUp       GrantEnd = "its uses ran out"
	GrantRevoked      GrantEnd = "the owner revoked it"
	GrantAgentRemoved GrantEnd = "its agent was removed"
	GrantToolChanged  GrantEnd = "its tool or upstream changed"
	GrantOwnerChanged GrantEnd = "the gate has another owner"
	GrantRestored     GrantEnd = "the database was restored"
)

// Grantable is implemented by the kind whose proposals a grant can approve.
type Grantable interface {
	QueuedEffect
	// Bind checks terms against the destination as an agent has it now, and gives them their fingerprint. It returns a Grant's Config.
	Bind(ctx context.Context, terms *Terms, agent int64) (config string, err error)
	// Stands reports whether a grant's tool is as it was, as far as is known without asking the destination.
	Stands(Grant) bool
	Compile(when string) (Condition, error)
	// Call reads a payload, and fails for one that is not a single call.
	Call(Payload) (Call, error)
	// Likenesses returns digests that a payload shares with those that would do the same.
	Likenesses(payload []byte) []string
}

// Condition is a grant's condition, as its kind has compiled it.
type Condition any

// Call is a payload, as a grant sees it.
type Call struct {
	Upstream, Tool, Fingerprint string
	// Satisfies returns nil if a condition holds, and else why not.
	Satisfies func(Condition) error
}

func (t Terms) check() error {
	switch {
	case t.Seconds < 1 || t.Seconds > MaxGrantTime.Seconds():
		return Errorf(CodeInvalid, "a grant lasts from a second to 7 days")
	case t.Uses < 1:
		return Errorf(CodeInvalid, "a grant has at least one use")
	case len(t.When) > MaxConditionBytes:
		return Errorf(CodeLimit, "the condition has %d bytes and the limit is %d", len(t.When), MaxConditionBytes)
	}
	return nil
}

// covers reports whether the terms are for that agent's calls of that tool.
func (t Terms) covers(agent string, call Call) bool {
	return t.Agent == agent && t.Upstream == call.Upstream && t.Tool == call.Tool
}

// Grant returns the ID of the grant that e adds, uses or ends, or "", and the cause of an end.
func (e Event) Grant() (id string, end GrantEnd) {
	if e.Type != EventGrantAdded && e.Type != EventGrantEnded && e.Via != ViaGrant {
		return "", ""
	}
	id, cause, _ := strings.Cut(e.Detail, ": ")
	return id, GrantEnd(cause)
}

// event returns one that names the grant.
func (g Grant) event(event EventType, by Actor, detail string) Event {
	return Event{Type: event, Actor: by, Agent: g.Agent, Title: g.Upstream + ": " + g.Tool, Detail: detail}
}
