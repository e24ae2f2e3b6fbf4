package adapter

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentapprovals/daemon/api"
	"agentapprovals/gate/escape"
)

// titledChoicesVersion is the first protocol version whose forms have oneOf in place of enumNames.
const titledChoicesVersion = "2025-11-25"

type formSchema struct {
	Type       string `json:"type"`
	Properties struct {
		Decision *formField `json:"decision,omitempty"`
		Option   *formField `json:"option,omitempty"`
		Reason   *formField `json:"reason,omitempty"`
	} `json:"properties"`
	Required []string `json:"required"`
}

// formField has no default, so a host that submits a form untouched answers nothing.
type formField struct {
	Type  string   `json:"type"`
	Title string   `json:"title"`
	OneOf []choice `json:"oneOf,omitempty"`
	Enum  []string `json:"enum,omitempty"`
	Names []string `json:"enumNames,omitempty"`
}

type choice struct {
	Value string `json:"const"`
	Title string `json:"title"`
}

// newForm returns the form for p. title is the request's own, since a proposal's may be cut short.
func newForm(p api.Proposal, title, version string) *mcp.ElicitParams {
	form := formSchema{Type: "object"}
	if len(p.Options) == 0 {
		form.Required = []string{"decision"}
		form.Properties.Decision = choose("Decision", version, []choice{{api.ChatApprove, "Approve"}, {api.ChatReject, "Reject"}})
		form.Properties.Reason = &formField{Type: "string", Title: "Reason, if you reject"}
	} else {
		form.Required = []string{"option"}
		form.Properties.Option = choose("Your choice", version, choices(p.Options))
	}
	return &mcp.ElicitParams{Mode: "form", Message: formText(p, title), RequestedSchema: form}
}

// choices adds every ID to its label if two labels are alike.
func choices(options []api.Option) []choice {
	labels := map[string]bool{}
	for _, o := range options {
		labels[strings.TrimSpace(o.Label)] = true
	}
	var all []choice
	for _, o := range options {
		if len(labels) < len(options) {
			o.Label += " (" + o.ID + ")"
		}
		all = append(all, choice{escape.Line(o.ID), escape.Line(o.Label)})
	}
	return all
}

func choose(title, version string, from []choice) *formField {
	field := &formField{Type: "string", Title: title}
	if version >= titledChoicesVersion {
		field.OneOf = from
		return field
	}
	for _, c := range from {
		field.Enum, field.Names = append(field.Enum, c.Value), append(field.Names, c.Title)
	}
	return field
}

// formText shows the whole payload. Each line of the agent's text gets a prefix, so that it cannot pass for ours.
// Claude Code shows only three lines, so the first says where the rest is, and the second what is asked.
func formText(p api.Proposal, title string) string {
	var b strings.Builder
	item := func(label, value string) {
		fmt.Fprintf(&b, "%s:", escape.Line(label))
		lead := " "
		for line := range strings.SplitSeq(value, "\n") {
			b.WriteString(lead + escape.Line(line))
			lead = "\n  │ "
		}
		b.WriteString("\n")
	}
	fmt.Fprintf(&b, "Asked by %s. If this is cut short, read it all first: aactl show %s\n", escape.Line(p.Agent), p.ID)
	if title == "" && len(p.Options) == 0 {
		title = p.Title
	}
	for _, own := range [][2]string{{"Step", title}, {"Summary", p.Summary}, {"Question", p.Question.Question}} {
		if own[1] != "" {
			item(own[0], own[1])
		}
	}
	for _, f := range p.Fields {
		item(bullet(f.Label), f.Value)
	}
	for _, o := range p.Options {
		item(bullet(o.ID), strings.TrimSuffix(o.Label+"\n"+o.Description, "\n"))
	}
	fmt.Fprintf(&b, "\nClosing this form decides nothing. You can also answer with: %s", answerCommand(p))
	return b.String()
}

// bullet quotes a label that could pass for a label and a value.
func bullet(label string) string {
	if strings.ContainsAny(label, `:"`) {
		label = strconv.Quote(label)
	}
	return "• " + label
}

// readForm returns the answer in a reply, if that is one of those that the form offered.
func readForm(p api.Proposal, reply *mcp.ElicitResult) (answer api.ChatAnswer, ok bool) {
	if reply == nil || reply.Action != "accept" {
		return answer, false
	}
	answer.Digest = p.Digest
	if len(p.Options) == 0 {
		answer.Decision, _ = reply.Content["decision"].(string)
		answer.Reason, _ = reply.Content["reason"].(string)
		answer.Reason = strings.TrimSpace(answer.Reason)
		return answer, answer.Decision == api.ChatApprove || answer.Decision == api.ChatReject
	}
	picked, _ := reply.Content["option"].(string)
	i := slices.IndexFunc(p.Options, func(o api.Option) bool { return escape.Line(o.ID) == picked })
	if i < 0 {
		return answer, false
	}
	answer.Decision, answer.Option = api.ChatApprove, p.Options[i].ID
	return answer, true
}
