package api

import (
	"slices"

	"agentapprovals/gate"
)

// StateUnclaimed selects, in a list, the approvals that have yet to be carried out.
const StateUnclaimed = "unclaimed"

// Review is a proposal with all that the owner needs in order to decide. Its texts are exact:
// whoever shows them must escape them.
type Review struct {
	Proposal
	// Sections describe the proposal, the most important first.
	Sections []gate.Section `json:"sections"`
	// Verbs are what the owner can do with it now.
	Verbs []Verb `json:"verbs"`
	// Grant is the ID of the grant that approved it, if one did.
	Grant string `json:"grant,omitempty"`
	// CanDrift is whether to ask the drift route about it.
	CanDrift bool `json:"canDrift,omitzero"`

	// Payload is what Digest is the digest of. It is empty once the proposal is redacted.
	Payload string `json:"payload"`
	// Original is the payload as the agent sent it, once there has been an edit.
	Original       string `json:"original,omitempty"`
	OriginalDigest string `json:"originalDigest,omitempty"`
	// Contents holds, by digest, the other bytes that the sections refer to.
	Contents map[string]string `json:"contents,omitempty"`
	// Attachments are stored with the proposal, and can be fetched by digest.
	Attachments []Attachment `json:"attachments,omitempty"`

	// Editable is the text that an edit replaces. It is absent if nothing can be edited.
	Editable string `json:"editable,omitempty"`
	// EditFormat is how Editable is written.
	EditFormat gate.Format `json:"editFormat,omitempty"`
	Checks     gate.Checks `json:"checks"`
}

// Can reports whether the owner can apply a verb now.
func (r Review) Can(verb Verb) bool { return slices.Contains(r.Verbs, verb) }

// Attachment is content that is stored once, under its digest.
type Attachment = gate.Attachment

// Progress is a proposal with part of what its call has reported.
type Progress struct {
	Proposal Proposal `json:"proposal"`
	// WaitingFor says what a queued plan waits for.
	WaitingFor string `json:"waitingFor,omitempty"`
	// Output is lines of text from the upstream. Offset is where the next request should go on.
	Output string `json:"output"`
	Offset int64  `json:"offset"`
	// Done is whether there is an outcome, or no call will be made, and all the output has been given.
	Done bool `json:"done"`
}
