package api

import (
	"agentapprovals/gate"
)

// KindCheckpoint is a step that the agent takes itself once it has an answer.
const KindCheckpoint gate.KindName = "checkpoint"

// Action is a step that an agent means to take itself, as a checkpoint's payload holds it.
type Action struct {
	Title    string  `json:"title,omitempty"`
	Action   string  `json:"action,omitempty"`
	Summary  string  `json:"summary,omitempty"`
	Risk     string  `json:"risk,omitempty"`
	Target   string  `json:"target,omitempty"`
	Data     string  `json:"data,omitempty"`
	NextStep string  `json:"next_step,omitempty"`
	Fields   []Field `json:"fields,omitempty"`
}

// Field is a labelled value of an Action.
type Field struct {
	Label     string `json:"label"`
	Value     string `json:"value"`
	Multiline bool   `json:"multiline,omitzero"`
}

// Question asks the owner to choose, as a checkpoint's payload holds it.
type Question struct {
	Question string   `json:"question,omitempty"`
	Options  []Option `json:"options,omitempty"`
}

// Option is one answer to a Question.
type Option struct {
	ID          string `json:"id"`
	Label       string `json:"label"`
	Description string `json:"description,omitempty"`
}

// CheckpointDetails are the members that a checkpoint adds to a Proposal.
type CheckpointDetails struct {
	Summary string `json:"summary,omitempty"`
	// Fields are the values that the step is to use.
	Fields []Field `json:"fields,omitempty"`
	Question
	Selected string `json:"selected_option_id,omitempty"`
}

// Claim takes the yes to a checkpoint. Asker is any text that sets one asker apart from the others.
type Claim struct {
	Asker string `json:"asker"`
}

// CheckpointRequest proposes an action or a question.
type CheckpointRequest struct {
	Action
	Question
	Attachments []NamedAttachment `json:"attachments,omitempty"`
	RequestKey  string            `json:"requestKey,omitempty"`
}

// NamedAttachment names content that the agent has uploaded for the owner to look at.
type NamedAttachment struct {
	Name   string `json:"name"`
	Digest string `json:"digest"`
}

// Choice answers a question.
type Choice struct {
	Digest string `json:"digest"`
	Option string `json:"option"`
}

// The decisions of a ChatAnswer.
const (
	ChatApprove = "approve"
	ChatReject  = "reject"
)

// ChatAnswer is an answer from a card or a form. An approval may carry edited fields, or a question's option.
type ChatAnswer struct {
	Digest   string  `json:"digest"`
	Decision string  `json:"decision"`
	Fields   []Field `json:"fields,omitempty"`
	Option   string  `json:"option,omitempty"`
	Reason   string  `json:"reason,omitempty"`
}
