package api

import (
	"time"

	"agentapprovals/gate"
)

// Verb is something that the owner can do with a proposal. It is also the last part of its route.
type Verb = gate.Verb

// The verbs that take a digest and nothing else.
const (
	Approve   = gate.VerbApprove
	Revoke    = gate.VerbRevoke
	Renew     = gate.VerbRenew
	Export    = gate.VerbExport
	Cancel    = gate.VerbCancel
	Reconcile = gate.VerbReconcile
	Abandon   = gate.VerbAbandon
	Redact    = gate.VerbRedact
)

// Decision names the payload that a verb applies to.
type Decision struct {
	Digest string `json:"digest"`
}

// Rejection is a Decision with the reason that the agent is told.
type Rejection struct {
	Digest string `json:"digest"`
	Reason string `json:"reason,omitempty"`
}

// Edit is the owner's version of the payload that Digest names.
type Edit struct {
	Digest string `json:"digest"`
	// Content is bytes, base64 on the wire, so that the checks can name a wrong encoding.
	Content []byte `json:"content"`
	// Expect, if set, is the digest that a preview of this edit had.
	Expect string `json:"expect,omitempty"`
}

// Reconciliation settles an unknown outcome: by reading it back or, with As, on the owner's word.
type Reconciliation struct {
	Digest string     `json:"digest"`
	As     gate.State `json:"as,omitempty"`
}

// Prune asks to remove the content of every proposal that was closed before a time.
type Prune struct {
	Before time.Time `json:"before"`
}

// Pruned says how many proposals lost their content.
type Pruned struct {
	Proposals int `json:"proposals"`
}
