package plan

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/gate"
)

// Describe implements gate.Kind: the change, then the call that makes it, then what came of it.
func (Kind) Describe(proposal gate.Proposal, previous *gate.Proposal, load gate.Loader) (gate.Description, error) {
	text, err := load(proposal.Payload)
	if err != nil {
		return gate.Description{}, err
	}
	p, err := parse(gate.Payload{Bytes: text, Load: load})
	if err != nil {
		return gate.Description{}, err
	}
	if p.Prepared != nil {
		return p.describePrepared(text, proposal, previous, load)
	}
	outcome, err := outcomeFields(proposal, load)
	d := gate.Description{EditFormat: gate.FormatJSON, NoReadBack: p.After == nil && !p.hasCheck()}
	add := func(title string, fields []gate.Field) {
		if fields != nil {
			d.Sections = append(d.Sections, gate.Section{Type: gate.SectionFields, Title: title, Fields: fields})
		}
	}
	stored := proposal.Payload
	value := func(name, digest string) *gate.Value {
		if digest != "" {
			return gate.Stored{Digest: digest}.At("")
		}
		return stored.At("/" + name)
	}

	call := []gate.Field{{Label: "upstream", Value: stored.At("/upstream")}, {Label: "tool", Value: stored.At("/tool")}}
	if p.Undoes != "" {
		call = append(call, gate.Field{Label: "undoes", Value: stored.At("/undoes")})
	}
	details := []gate.Field{{Label: "fingerprint", Value: stored.At("/fingerprint")}}
	if p.AfterArgument != "" {
		details = append(details, gate.Field{Label: "value after is the argument", Value: stored.At("/afterArgument")})
	}
	// The title holds a label, unless that is very long.
	if label := (gate.Field{Label: "label", Value: stored.At("/label")}); !strings.Contains(proposal.Title, p.Label) {
		call = append(call, label)
	} else if p.Label != "" {
		details = append(details, label)
	}
	change := gate.Section{Type: gate.SectionDiff, Title: "Change", Before: value("before", p.BeforeDigest), After: value("after", p.AfterDigest)}
	arguments := p.argumentFields(stored, "", p.Arguments, change.After)
	if p.After != nil {
		d.Sections = []gate.Section{change}
	}
	var edited []gate.Section
	if proposal.Edited() {
		edited = []gate.Section{{
			Type: gate.SectionDiff, Title: "Edited: changes from the agent's arguments", Before: proposal.Original.At("/arguments"), After: stored.At("/arguments"),
		}}
	}
	if p.Action == nil {
		add("Call", call)
		add("Arguments", arguments)
	} else {
		sections, more, errAction := p.describeAction(proposal, append(d.Sections, edited...), previous, load)
		d.Sections, edited, details, err = sections, nil, slices.Concat(call, details, more), cmp.Or(err, errAction)
	}
	if p.After == nil && p.Before != nil {
		add("", []gate.Field{{Label: "Value before", Value: value("before", p.BeforeDigest)}})
	}
	d.Sections = append(d.Sections, edited...)
	add("Outcome", outcome)
	d.Sections = append(d.Sections, gate.Section{Type: gate.SectionFields, Title: "Details", Fields: details, Folded: true})

	if editable := p.Arguments.Clone(); editable.Indent(jsontext.WithIndent("  ")) == nil {
		d.Editable = append(editable, '\n')
	}
	return d, err
}

// argumentFields lists the members of the object at a pointer in the arguments. A long one that is the
// value after is not repeated: after is pointed at it, so that the diff shows the very bytes that are sent.
func (p payload) argumentFields(stored gate.Stored, pointer jsontext.Pointer, object jsontext.Value, after *gate.Value) (fields []gate.Field) {
	long := len(p.After) > longestInline
	all := members(object)
	if len(all) == 0 {
		return []gate.Field{{Label: "none", Value: stored.At("/arguments")}}
	}
	for _, m := range all {
		at := pointer.AppendToken(m.name)
		label := string(at[1:])
		switch {
		case long && bytes.Equal(m.value, p.After):
			*after = *stored.At("/arguments" + string(at))
			fields = append(fields, gate.Field{Label: label, Text: "the new value, as under Change"})
		case long && pointer == "" && m.value.Kind() == '{' && len(m.value) > len(p.After):
			fields = append(fields, p.argumentFields(stored, at, m.value, after)...)
		default:
			fields = append(fields, gate.Field{Label: label, Value: stored.At("/arguments" + string(at))})
		}
	}
	return fields
}

func outcomeFields(proposal gate.Proposal, load gate.Loader) (fields []gate.Field, err error) {
	e, err := loadEvidence(proposal, load)
	add := func(label, pointer string, value jsontext.Value) {
		if value != nil {
			fields = append(fields, gate.Field{Label: label, Value: proposal.Evidence.At(pointer)})
		}
	}
	add("Expected", "/expected", e.Expected)
	add("Found", "/found", e.Found)
	add("Result", "/result", e.Result)
	return fields, err
}

func loadEvidence(proposal gate.Proposal, load gate.Loader) (e evidence, err error) {
	if proposal.Evidence.Digest == "" {
		return e, nil
	}
	text, err := load(proposal.Evidence)
	if err == nil {
		err = json.Unmarshal(text, &e)
	}
	return e, err
}

// describePrepared shows the upstream's preview, which stands for the change and the arguments.
func (p payload) describePrepared(text []byte, proposal gate.Proposal, rejected *gate.Proposal, load gate.Loader) (d gate.Description, err error) {
	preview := func(of prepared) *gate.Value { return gate.Stored{Digest: of.PreviewDigest}.Whole(of.PreviewFormat) }
	for _, warning := range p.Prepared.Warnings {
		d.Sections = append(d.Sections, gate.Warning(warning))
	}
	// The gate itself tells what became of the very same request.
	if rejected != nil && rejected.Repeat != proposal.Repeat {
		earlier, err := load(rejected.Payload)
		if err != nil {
			return d, err
		}
		d.Sections = append(d.Sections, gate.Warning("This follows plan "+rejected.Fate()), gate.Section{
			Type: gate.SectionDiff, Title: "Changes since the rejected plan", Before: preview(preparedPart(earlier)), After: preview(*p.Prepared),
		})
	}
	d.Sections, d.Final = append(d.Sections, gate.Section{Type: gate.SectionText, Text: preview(*p.Prepared)}), true
	outcome, err := outcomeFields(proposal, load)
	if outcome != nil {
		d.Sections = append(d.Sections, gate.Section{Type: gate.SectionFields, Title: "Outcome", Fields: outcome})
	}
	details := gate.Section{Type: gate.SectionFields, Title: "Details", Folded: true}
	for _, m := range members(text) {
		details.Fields = append(details.Fields, gate.Field{Label: m.name, Value: proposal.Payload.At("/" + m.name)})
	}
	d.Sections = append(d.Sections, details)
	return d, err
}
