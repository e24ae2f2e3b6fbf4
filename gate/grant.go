package gate

import "time"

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
