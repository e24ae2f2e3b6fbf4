package api

import (
	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/gate"
)

// Grant is a grant as it stands. Only the reviewer socket serves one.
type Grant struct {
	gate.Grant
	Used     int `json:"used"`
	UsesLeft int `json:"usesLeft"`
	// Ended is why it is no longer in force, and is absent while it is.
	Ended gate.GrantEnd `json:"ended,omitempty"`
	// Plans are the last that it approved, newest first: a few in a list, and up to a page for one grant.
	Plans []Proposal `json:"plans"`
}

// Grants lists grants, newest first.
type Grants struct {
	Grants []Grant `json:"grants"`
}

// GrantPreview is what a grant would be, and how it would have judged the agent's plans.
type GrantPreview struct {
	// Terms have their fingerprint. Adding exactly these stores exactly these.
	Terms gate.Terms `json:"terms"`
	// Plans are the agent's pending and recent plans for that tool, newest first.
	Plans []Trial `json:"plans"`
}

// Trial is a plan held against a grant's terms.
type Trial struct {
	Proposal
	// Mismatch says why the grant would not approve it, and is absent if it would.
	Mismatch string `json:"mismatch,omitempty"`
}

// NewGrant adds a grant.
type NewGrant struct {
	gate.Terms
	// Approve names pending plans for the grant to approve at once, in order. One that has changed or does not match is left pending.
	Approve []gate.Target `json:"approve,omitempty"`
}

// Revoked is the grants that a revocation ended, and the queued plans that it stopped.
type Revoked struct {
	Grants []Grant    `json:"grants"`
	Plans  []Proposal `json:"plans"`
}

// Call is the part of a plan's payload that a grant is about. Before and After are absent if they are large or unknown.
type Call struct {
	Upstream  string         `json:"upstream"`
	Tool      string         `json:"tool"`
	Arguments jsontext.Value `json:"arguments"`
	Before    jsontext.Value `json:"before"`
	After     jsontext.Value `json:"after"`
}
