package plan

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/gate"
)

// Describe implements gate.Kind: the change, then the call that makes it, then what came of it.
func (k Kind) Describe(proposal gate.Proposal, previous *gate.Proposal, load gate.Loader) (gate.Description, error) {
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
	describe := p.describeSingle
	if p.Calls != nil {
		describe = p.describeBatch
	}
	d, err := describe(k[p.Upstream], proposal, previous, load)
	if p.ByOwner {
		details := &d.Sections[len(d.Sections)-1]
		details.Fields = append(details.Fields, gate.Field{Label: "byOwner", Value: proposal.Payload.At("/byOwner")})
		d.Sections = append(appendFields(nil, "", []gate.Field{{Label: "Started by", Text: "the owner, not the agent"}}), d.Sections...)
	}
	return d, err
}

// describeSingle and describeBatch end with the details. u is nil if the upstream is gone.
func (p payload) describeSingle(u *Upstream, proposal gate.Proposal, previous *gate.Proposal, load gate.Loader) (gate.Description, error) {
	d := gate.Description{EditFormat: gate.FormatJSON, NoReadBack: p.noReadBack(), Undoable: u.undoable(p, proposal.State, nil)}
	sections, details, err := p.describeCall(proposal, previous, load)
	outcome, errOutcome := outcomeFields(proposal, load)
	d.Sections = append(appendFields(sections, "Outcome", outcome), gate.Section{Type: gate.SectionFields, Title: "Details", Fields: details, Folded: true})
	if editable := p.Arguments.Clone(); editable.Indent(jsontext.WithIndent("  ")) == nil {
		d.Editable = append(editable, '\n')
	}
	return d, cmp.Or(err, errOutcome)
}

// place is an object within stored bytes.
type place struct {
	gate.Stored
	pointer string
}

// At returns the value at a pointer in the object.
func (p place) At(pointer string) *gate.Value { return p.Stored.At(p.pointer + pointer) }

// in returns where p is in the payload of its plan.
func (p payload) in(stored gate.Stored) place {
	if p.number == 0 {
		return place{Stored: stored}
	}
	return place{stored, fmt.Sprint("/calls/", p.number-1)}
}

func appendFields(sections []gate.Section, title string, fields []gate.Field) []gate.Section {
	if fields == nil {
		return sections
	}
	return append(sections, gate.Section{Type: gate.SectionFields, Title: title, Fields: fields})
}

func (p payload) undoFields(stored place) []gate.Field {
	if p.Undoes == "" {
		return nil
	}
	return []gate.Field{{Label: "undoes", Value: stored.At("/undoes")}}
}

// describeCall shows one call. In a batch it leaves the upstream, the tool and the fingerprint to the batch.
func (p payload) describeCall(proposal gate.Proposal, previous *gate.Proposal, load gate.Loader) (sections []gate.Section, details []gate.Field, err error) {
	stored := p.in(proposal.Payload)
	value := func(name, digest string) *gate.Value {
		if digest != "" {
			return gate.Stored{Digest: digest}.At("")
		}
		return stored.At("/" + name)
	}

	var call []gate.Field
	if p.number == 0 {
		call = append([]gate.Field{{Label: "upstream", Value: stored.At("/upstream")}, {Label: "tool", Value: stored.At("/tool")}}, p.undoFields(stored)...)
		details = []gate.Field{{Label: "fingerprint", Value: stored.At("/fingerprint")}}
	}
	if p.AfterArgument != "" {
		details = append(details, gate.Field{Label: "value after is the argument", Value: stored.At("/afterArgument")})
	}
	// The title holds a label, unless that is very long.
	if label := (gate.Field{Label: "label", Value: stored.At("/label")}); p.number == 0 && !strings.Contains(proposal.Title, p.Label) {
		call = append(call, label)
	} else if p.Label != "" {
		details = append(details, label)
	}
	change := gate.Section{Type: gate.SectionDiff, Title: "Change", Before: value("before", p.BeforeDigest), After: value("after", p.AfterDigest)}
	arguments := p.argumentFields(stored, "", p.Arguments, change.After)
	if p.After != nil {
		sections = []gate.Section{change}
	}
	var edited []gate.Section
	if proposal.Edited() {
		edited = []gate.Section{{
			Type: gate.SectionDiff, Title: "Edited: changes from the agent's arguments", Before: proposal.Original.At("/arguments"), After: stored.At("/arguments"),
		}}
	}
	if p.Action == nil {
		sections = appendFields(appendFields(sections, "Call", call), argumentsTitle, arguments)
	} else {
		var more []gate.Field
		sections, more, err = p.describeAction(proposal, append(sections, edited...), previous, load)
		edited, details = nil, slices.Concat(call, details, more)
	}
	if p.After == nil && p.Before != nil {
		sections = appendFields(sections, "", []gate.Field{{Label: "Value before", Value: value("before", p.BeforeDigest)}})
	}
	return append(sections, edited...), details, err
}

// argumentFields lists the members of the object at a pointer in the arguments. A long one that is the
// value after is not repeated: after is pointed at it, so that the diff shows the very bytes that are sent.
func (p payload) argumentFields(stored place, pointer jsontext.Pointer, object jsontext.Value, after *gate.Value) (fields []gate.Field) {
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

func outcomeFields(proposal gate.Proposal, load gate.Loader) ([]gate.Field, error) {
	e, err := loadEvidence(proposal, load)
	return e.fields(place{Stored: proposal.Evidence}), err
}

func (e evidence) fields(stored place) (fields []gate.Field) {
	add := func(label, pointer string, value jsontext.Value) {
		if value != nil {
			fields = append(fields, gate.Field{Label: label, Value: stored.At(pointer)})
		}
	}
	add("Expected", "/expected", e.Expected)
	add("Found", "/found", e.Found)
	add("Result", "/result", e.Result)
	return fields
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
	d.Sections = appendFields(d.Sections, "Outcome", outcome)
	details := gate.Section{Type: gate.SectionFields, Title: "Details", Folded: true}
	for _, m := range members(text) {
		details.Fields = append(details.Fields, gate.Field{Label: m.name, Value: proposal.Payload.At("/" + m.name)})
	}
	d.Sections = append(d.Sections, details)
	return d, err
}
