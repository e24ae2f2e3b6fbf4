package api

import (
	"agentapprovals/gate"
)

// History is what the same agent proposed before a proposal.
type History struct {
	// Earlier holds the last plans or checkpoints of the very same request, newest first.
	Earlier []Proposal `json:"earlier,omitempty"`
	// Previous is the last document with the same title.
	Previous        *Proposal `json:"previous,omitzero"`
	PreviousPayload string    `json:"previousPayload,omitempty"`
}

// Drift says whether a pending plan's target has moved.
type Drift struct {
	Drifted bool `json:"drifted"`
	// Checked is whether the value was read again. If not, Message says why.
	Checked bool   `json:"checked"`
	Message string `json:"message,omitempty"`
}

// Audit is part of the log with all that is stored for it, oldest first. It is empty at the end.
type Audit struct {
	Records []gate.Record `json:"records"`
}

// Unlogged names the first stored proposal that no event proposed, if there is one.
type Unlogged struct {
	ProposalID string `json:"proposalId,omitempty"`
}
