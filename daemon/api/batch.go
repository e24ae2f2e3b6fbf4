package api

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/gate"
)

// MaxCalls is the most calls in a batch.
const MaxCalls = 100

// Batch proposes several calls to one upstream as one plan.
type Batch struct {
	Calls []BatchCall `json:"calls"`
	Note  string      `json:"approval_note,omitempty"`
}

// Check refuses a batch with too few calls or too many.
func (b Batch) Check() error {
	if len(b.Calls) == 0 || len(b.Calls) > MaxCalls {
		return gate.Errorf(gate.CodeInvalid, "a batch has 1 to %d calls, and this one has %d", MaxCalls, len(b.Calls))
	}
	return nil
}

// BatchCall is a call of a tool, by its offered name.
type BatchCall struct {
	Tool      string         `json:"tool"`
	Arguments jsontext.Value `json:"arguments,omitzero"`
}

// CallOutcome is what became of one call of a batch. Its members mean what those of a plan do.
type CallOutcome struct {
	// Call is its number, from 1. Tool is the upstream's own name for the tool.
	Call       int            `json:"call"`
	Tool       string         `json:"tool"`
	State      CallState      `json:"state"`
	Verified   bool           `json:"verified,omitzero"`
	Code       gate.Code      `json:"code,omitempty"`
	Message    string         `json:"message,omitempty"`
	Result     jsontext.Value `json:"result,omitzero"`
	Expected   jsontext.Value `json:"expected,omitzero"`
	Found      jsontext.Value `json:"found,omitzero"`
	ExitStatus *int           `json:"exitStatus,omitzero"`
	// Omitted says that a result or a value is left out here for its size.
	Omitted bool `json:"omitted,omitzero"`
}

// CallState is how far a call of a batch has come.
type CallState string

// The states of a call. The first two occur only while its batch is running.
const (
	CallWaiting CallState = "waiting"
	CallRunning CallState = "running"
	CallApplied CallState = "applied"
	CallFailed  CallState = "failed"
	CallUnknown CallState = "unknown"
	CallNotMade CallState = "not_made"
)

// Words returns the state as it is written in a sentence.
func (s CallState) Words() string { return strings.ReplaceAll(string(s), "_", " ") }
