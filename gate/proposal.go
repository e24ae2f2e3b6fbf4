package gate

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"
)

// KindName names a kind of proposal.
type KindName string

// Proposal is what an agent asked for, and how far it has come.
type Proposal struct {
	ID      string   `json:"id"`
	Kind    KindName `json:"kind"`
	State   State    `json:"state"`
	AgentID int64    `json:"agentId"`
	Agent   string   `json:"agent"`
	Title   string   `json:"title"`
	// Request is the digest of the request as submitted.
	Request string `json:"request"`

	// Payload is what a decision is about: Original, until the reviewer edits it.
	Payload  Stored `json:"payload"`
	Original Stored `json:"original"`
	// Evidence is what the destination answered, and what was found there.
	Evidence Stored `json:"evidence"`

	Created time.Time `json:"created"`
	Updated time.Time `json:"updated"`
	Expires time.Time `json:"expires"`
	// Expirable is whether passing Expires ends the proposal.
	Expirable bool `json:"ticking"` // The name is part of the log's format.

	Cooperative bool   `json:"cooperative"`
	Reason      string `json:"reason"`
	Choice      string `json:"choice"`
	Code        Code   `json:"code"`
	Message     string `json:"message"`
	Verified    bool   `json:"verified"`

	// LastEvent is the event that left the proposal as it is, and so its version.
	LastEvent int64 `json:"lastEvent"`

	// The seal does not cover the fields below.

	// Seq is the event that proposed it, and so orders proposals by their arrival.
	Seq int64 `json:"-"`
	// Origin is covered by the detail of that event.
	Origin Origin `json:"origin,omitzero"`
	// Repeat is equal for requests that mean the same, however they are written.
	Repeat string `json:"-"`
	// Charge is how many bytes it counts against its agent's quota. An approval or a redaction clears it.
	Charge int64 `json:"-"`
	// Asker is who took the approval of a step that the agent takes itself.
	Asker    string `json:"-"`
	Redacted bool   `json:"redacted,omitzero"`
}

// Stored names bytes that were stored with an event or, if Event is zero, as an attachment. They never change.
type Stored struct {
	Event  int64  `json:"event"`
	Digest string `json:"digest"`
}

// Closed reports whether nothing more will happen to p, unless the owner renews it.
func (p Proposal) Closed() bool { return !p.Expirable && p.State != Running && p.State != Unknown }

// Edited reports whether the reviewer replaced the payload.
func (p Proposal) Edited() bool { return p.Payload.Digest != p.Original.Digest }

// At returns the proposal as it stands at now: expired once overdue, recorded yet or not.
func (p Proposal) At(now time.Time) Proposal {
	if p.overdue(now) {
		p.State, p.Expirable = Expired, false
	}
	return p
}

func (p Proposal) overdue(now time.Time) bool { return p.Expirable && !now.Before(p.Expires) }

// Digest returns the lower-case hex SHA-256 of b.
func Digest(b []byte) string {
	sum := sha256.Sum256(b)
	return hex.EncodeToString(sum[:])
}

// IsDigest reports whether s has the form of a whole digest.
func IsDigest(s string) bool {
	return len(s) == 2*sha256.Size && strings.Trim(s, "0123456789abcdef") == ""
}

// newID has 80 random bits, so a few characters are a unique prefix.
func newID() string { return strings.ToLower(rand.Text()[:16]) }
