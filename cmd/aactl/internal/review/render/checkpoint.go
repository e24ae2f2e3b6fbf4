package render

import (
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

const advice = "the answer is advice: the agent takes the step itself, and nothing checks that it keeps to it"

// checkpoint shows fields under their labels and options under their IDs. A payload that holds
// anything else is shown as plain JSON, so that nothing is left out.
func (s Style) checkpoint(payload string) []string {
	var c struct {
		api.Action
		api.Question
	}
	if json.Unmarshal([]byte(payload), &c, json.RejectUnknownMembers(true)) != nil {
		return s.Value("Payload", jsontext.Value(payload))
	}
	o := outline{style: s}
	o.row("Payload:", 0)
	for _, m := range []api.Field{
		{Label: "title", Value: c.Title}, {Label: "action", Value: c.Action.Action}, {Label: "summary", Value: c.Summary},
		{Label: "risk", Value: c.Risk}, {Label: "target", Value: c.Target}, {Label: "data", Value: c.Data},
		{Label: "next_step", Value: c.NextStep}, {Label: "question", Value: c.Question.Question},
	} {
		if m.Value != "" {
			o.string(m.Label+":", m.Value, 1)
		}
	}
	if c.Fields != nil {
		o.row("fields:", 1)
	}
	for _, f := range c.Fields {
		head := key(f.Label)
		if f.Multiline {
			head += " (multiline)"
		}
		o.string(head+":", f.Value, 2)
	}
	if c.Options != nil {
		o.row("options:", 1)
	}
	for _, option := range c.Options {
		o.string(key(option.ID)+":", option.Label, 2)
		if option.Description != "" {
			o.string("description:", option.Description, 3)
		}
	}
	return o.rows
}

// Option names one of a question's options by ID and label.
func (s Style) Option(label string, options []api.Option, id string) []string {
	i := slices.IndexFunc(options, func(o api.Option) bool { return o.ID == id })
	if i < 0 {
		return s.Field(label, id)
	}
	return s.Field(label, key(id)+": "+quote(options[i].Label))
}

// answer says what an answer to a checkpoint is worth, or how a question gets one.
func (s Style) answer(p api.Proposal) []string {
	if p.Kind != api.KindCheckpoint {
		return nil
	}
	rows := s.Option("Chosen", p.Options, p.Selected)
	if p.State == gate.Pending && p.Options != nil {
		rows = s.Field("Answer", "aactl choose "+p.ID+" --option OPTION")
	}
	return append(rows, s.Field("Note", advice)...)
}
