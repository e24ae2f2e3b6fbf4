package plan

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// batchReview lays a batch out: like calls as a table, and any other call as it would be alone.
type batchReview struct {
	proposal gate.Proposal
	outcomes []api.CallOutcome
}

func (p payload) describeBatch(u *Upstream, proposal gate.Proposal, _ *gate.Proposal, load gate.Loader) (d gate.Description, err error) {
	stored := gate.Payload{Load: load, State: proposal.State, Evidence: proposal.Evidence}
	outcomes, places, err := p.locatedOutcomes(stored)
	b, at := batchReview{proposal, outcomes}, p.in(proposal.Payload)
	d.Undoable = u.undoable(p, proposal.State, outcomes)

	var details, results []gate.Field
	for i, why := range p.NotUndone {
		d.Sections = append(d.Sections, gate.Warning(fmt.Sprintf("This does not undo plan %.8s's %s", p.Undoes, why)))
		details = append(details, gate.Field{Label: "not undone", Value: at.At(fmt.Sprint("/notUndone/", i))})
	}
	for _, like := range likeCalls(p.Calls) {
		if len(like) > 1 {
			d.Sections = append(d.Sections, b.table(like))
		}
		for _, call := range like {
			sections, more, errCall := call.describeCall(proposal, nil, load)
			if err = cmp.Or(err, errCall); len(like) > 1 {
				sections = slices.DeleteFunc(sections, func(s gate.Section) bool { return s.Title != previewTitle })
			} else {
				sections = b.alone(call, sections)
			}
			for _, s := range sections {
				s.Title = strings.TrimSuffix(fmt.Sprintf("Call %d of %d: %s", call.number, len(p.Calls), s.Title), ": ")
				d.Sections = append(d.Sections, s)
			}
			// The calls of one tool share a fingerprint.
			if slices.IndexFunc(p.Calls, func(c payload) bool { return c.Fingerprint == call.Fingerprint }) == call.number-1 {
				details = append(details, gate.Field{Label: "fingerprint", Value: call.in(proposal.Payload).At("/fingerprint")})
			}
			details = append(details, call.numbered(more)...)
		}
	}
	if p.DiffDigest != "" {
		details = append(details, gate.Field{Label: "as the agent is shown it", Value: gate.Stored{Digest: p.DiffDigest}.Whole(gate.FormatText)})
	}
	var stopped []gate.Field
	for i, o := range outcomes {
		d.NoReadBack = d.NoReadBack || o.State == api.CallUnknown && p.Calls[i].noReadBack()
		fields := p.Calls[i].numbered(evidence{Result: o.Result, Expected: o.Expected, Found: o.Found}.fields(places[i]))
		if o.State == api.CallApplied && o.Found == nil {
			results = append(results, fields...)
		} else {
			stopped = append(stopped, fields...)
		}
	}
	whole := gate.Field{Label: "order", Text: "by number, until a call does not apply"}
	if slices.ContainsFunc(p.Calls, func(c payload) bool { return c.Action != nil && c.Action.PreviewDigest != "" }) {
		whole.Text += "; no preview takes the calls before it into account"
	}
	if outcomes != nil {
		whole = gate.Field{Label: "outcome", Text: summary(outcomes)}
	}
	d.Sections = appendFields(d.Sections, "Batch", slices.Concat([]gate.Field{{Label: "upstream", Value: at.At("/upstream")}}, p.undoFields(at), []gate.Field{whole}, stopped))
	d.Sections = append(d.Sections, gate.Section{Type: gate.SectionFields, Title: "Details", Fields: append(details, results...), Folded: true})
	return d, err
}

func (p payload) numbered(fields []gate.Field) []gate.Field {
	for i := range fields {
		fields[i].Label = fmt.Sprintf("call %d %s", p.number, strings.ToLower(fields[i].Label))
	}
	return fields
}

// alone adds the tool, the label and the outcome to the sections of a call that is in no table.
func (b batchReview) alone(call payload, sections []gate.Section) []gate.Section {
	at := call.in(b.proposal.Payload)
	fields := []gate.Field{{Label: "tool", Value: at.At("/tool")}}
	if i := slices.IndexFunc(sections, func(s gate.Section) bool { return s.Type == gate.SectionDiff }); i >= 0 {
		sections[i].Title = fmt.Sprintf("%.200s", call.label())
	} else if call.Label != "" && call.Action == nil {
		fields = append(fields, gate.Field{Label: "label", Value: at.At("/label")})
	}
	i := slices.IndexFunc(sections, func(s gate.Section) bool { return s.Title == argumentsTitle && s.Type == gate.SectionFields })
	if i < 0 {
		i, sections = len(sections), append(sections, gate.Section{Type: gate.SectionFields})
	}
	for _, f := range sections[i].Fields {
		f.Label = argumentLabel(f.Label)
		fields = append(fields, f)
	}
	sections[i].Title, sections[i].Fields = "", append(fields, b.outcome(call)...)
	return sections
}

// argumentLabel keeps an argument from passing for one of the gate's own fields.
func argumentLabel(name string) string {
	if slices.Contains([]string{"call", "tool", "command", "label", "before", "after", "outcome"}, strings.ToLower(strings.TrimSpace(name))) {
		return "argument " + name
	}
	return name
}

func (b batchReview) outcome(call payload) []gate.Field {
	if b.outcomes == nil {
		return nil
	}
	o := b.outcomes[call.number-1]
	text := o.State.Words()
	switch {
	case o.State == api.CallApplied && !o.Verified:
		text += ", not verified"
	case o.State != api.CallApplied && o.Code != "":
		text += " (" + string(o.Code) + ")"
	}
	return []gate.Field{{Label: "outcome", Text: text}}
}

// likeCalls groups the calls of one tool that have the same arguments by name, and only short values.
func likeCalls(calls []payload) (groups [][]payload) {
	byShape := map[string]int{}
	for _, call := range calls {
		_, short := inline(call.Before, call.After)
		var names []string
		for _, m := range members(call.Arguments) {
			_, fits := inline(m.value, nil)
			names, short = append(names, m.name), short && fits
		}
		slices.Sort(names)
		shape := fmt.Sprintf("%q %q %t", call.Tool, names, call.Label == "")
		if !short || call.Action != nil && len(call.Action.Inputs) > 0 {
			shape = fmt.Sprint(call.number)
		}
		if _, seen := byShape[shape]; !seen {
			byShape[shape], groups = len(groups), append(groups, nil)
		}
		groups[byShape[shape]] = append(groups[byShape[shape]], call)
	}
	return groups
}

// table says once what is the same in like calls, and gives each a row with the rest.
func (b batchReview) table(like []payload) gate.Section {
	first, rows := like[0], make([][]gate.Field, len(like))
	for i, call := range like {
		rows[i] = []gate.Field{{Label: "call", Text: fmt.Sprint(call.number)}}
	}
	all := func(holds func(payload) bool) bool {
		return !slices.ContainsFunc(like, func(call payload) bool { return !holds(call) })
	}
	var shared []gate.Field
	add := func(label, pointer string, format gate.Format, same bool) {
		for i, call := range like {
			f := gate.Field{Label: label, Value: call.in(b.proposal.Payload).At(pointer)}
			if f.Value.Format = format; same {
				shared = append(shared, f)
				return
			}
			rows[i] = append(rows[i], f)
		}
	}
	add("tool", "/tool", gate.FormatJSON, true)
	if first.Action != nil {
		add("command", "/action/run", gate.FormatCommand, all(func(c payload) bool { return slices.Equal(c.Action.Run, first.Action.Run) }))
	}
	// A label that only repeats an argument, or an action's summary of them, would take a column for nothing.
	if first.Label != "" && first.Action == nil && !all(payload.labelIsArgument) {
		add("label", "/label", gate.FormatJSON, all(func(c payload) bool { return c.Label == first.Label }))
	}
	for _, m := range members(first.Arguments) {
		label, same := argumentLabel(m.name), all(func(c payload) bool { return bytes.Equal(argument(c.Arguments, m.name), m.value) })
		if !same && all(func(c payload) bool { return bytes.Equal(argument(c.Arguments, m.name), c.After) }) {
			shared = append(shared, gate.Field{Label: label, Text: "each call's value after"})
		} else {
			add(label, "/arguments"+string(jsontext.Pointer("").AppendToken(m.name)), gate.FormatJSON, same)
		}
	}
	if first.Before != nil {
		add("before", "/before", gate.FormatJSON, false)
	}
	if first.After != nil {
		add("after", "/after", gate.FormatJSON, false)
	}
	for i, call := range like {
		rows[i] = append(rows[i], b.outcome(call)...)
	}
	return gate.Section{Type: gate.SectionTable, Title: fmt.Sprintf("%d like calls", len(like)), Fields: shared, Rows: rows}
}

func (p payload) labelIsArgument() bool {
	label, _ := jsontext.AppendQuote(nil, p.Label) // It was read from valid JSON.
	return slices.ContainsFunc(members(p.Arguments), func(m member) bool { return bytes.Equal(m.value, label) })
}
