package plan

import (
	"time"

	"agentapprovals/gate"
)

// Upstream is a configured upstream.
type Upstream struct {
	Recipe
	Name string
	// Address is where calls go. Changing it changes every plan's fingerprint.
	Address string
	// Remote is whether the server runs elsewhere, where the gate cannot stop it.
	Remote      bool
	CallTimeout time.Duration
	TTL         time.Duration
	Wait        time.Duration
	Server      Server
	// Preparer is nil for an MCP server. MaxInput bounds the input of one of its plans.
	Preparer Preparer
	MaxInput int64
	// Actions and Resolver are set if the tools are actions that the owner declares.
	Actions  map[string]Action
	Resolver Resolver
}

// Find returns the upstream of that name.
func (k Kind) Find(name string) (*Upstream, error) {
	if u := k[name]; u != nil {
		return u, nil
	}
	return nil, gate.Errorf(gate.CodeNotFound, "no upstream %.64q is configured; `aactl upstream list` shows the owner those that are", name)
}
