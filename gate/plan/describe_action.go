package plan

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/go-json-experiment/json"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// maxShownBytes is the largest file that a review shows. A client holds it in memory several times over.
const maxShownBytes = 4 << 20

// The titles by which a batch finds a call's sections.
const (
	argumentsTitle = "Arguments"
	previewTitle   = "Preview"
)

// Series implements gate.Serial, for an action with inputs: the same command line, which likely has the same target, and then any call of that action.
// A batch is in the series of each of its calls.
func (Kind) Series(text []byte) (series []string) {
	var p payload
	_ = json.Unmarshal(text, &p) // One that cannot be read is in none.
	for _, call := range p.calls() {
		if action := p.Upstream + " " + call.Tool; call.Action != nil && len(call.Action.Inputs) > 0 {
			series = append(series, fmt.Sprintf("%s %q", action, call.Action.Run), action)
		}
	}
	return series
}

// closest returns the last of p's calls with the command line of other, or else the last of the same action.
func (p payload) closest(other payload) (best payload) {
	for i, call := range p.Calls {
		if call.Tool == other.Tool && (best.Action == nil || slices.Equal(call.Action.Run, other.Action.Run) || !slices.Equal(best.Action.Run, other.Action.Run)) {
			best = call
			best.number = i + 1
		}
	}
	return best
}

// input returns the content of an input, or nil if there is none or it is too large to show.
func (p payload) input(stored gate.Stored, name string) *gate.Value {
	switch f := fileArgument(p.Arguments, name); {
	case p.Action == nil || !slices.Contains(p.Action.Inputs, name) || f.Size > maxShownBytes:
		return nil
	case f.Digest != "":
		return gate.Stored{Digest: f.Digest}.Whole(gate.FormatFile)
	}
	return &gate.Value{Digest: stored.Digest, Format: gate.FormatFile, Pointer: p.in(stored).pointer + "/arguments/" + name}
}

// describeAction shows the command, the changes, how the inputs differ from the last ones applied, the
// other arguments, the preview, and the inputs in full.
func (p payload) describeAction(proposal gate.Proposal, changes []gate.Section, last *gate.Proposal, load gate.Loader) (sections []gate.Section, details []gate.Field, err error) {
	stored := p.in(proposal.Payload)
	var earlier payload
	var since string
	if last != nil {
		text, err := load(last.Payload)
		if err == nil {
			err = json.Unmarshal(text, &earlier)
		}
		if err != nil {
			return nil, nil, err
		}
		if earlier.Calls != nil {
			earlier = earlier.closest(p)
		}
		when := fmt.Sprintf("(%.8s, %s)", last.ID, last.Updated.Format("Jan 2"))
		if since = " since this command was last applied " + when; !slices.Equal(earlier.Action.Run, p.Action.Run) {
			since = " against the last one applied " + when + ", which had another command line"
		}
	}
	var arguments []gate.Field
	var contents []gate.Section
	for _, m := range members(p.Arguments) {
		field, title := gate.Field{Label: m.name, Value: stored.At("/arguments/" + m.name)}, "Input "+api.InputPath(m.name)
		if m.value.Kind() == '{' {
			details = append(details, field)
		}
		switch content := p.input(stored.Stored, m.name); {
		case !slices.Contains(p.Action.Inputs, m.name):
			arguments = append(arguments, field)
		case content == nil:
			sections = append(sections, gate.Warning(fmt.Sprintf("%s has %s, and is not shown; `aactl show %.8s --attachment %s > FILE` saves it.",
				title, humanize.IBytes(uint64(fileArgument(p.Arguments, m.name).Size)), proposal.ID, p.attachmentName(api.InputPath(m.name)))))
		case p.number > 0:
			contents = append(contents, gate.Section{Type: gate.SectionText, Title: title, Text: content})
		case last == nil || earlier.input(last.Payload, m.name) == nil:
			contents = append(contents, gate.Section{Type: gate.SectionText, Title: title + " (nothing to compare with)", Text: content})
		default:
			changes = append(changes, gate.Section{Type: gate.SectionDiff, Title: title + since, Before: earlier.input(last.Payload, m.name), After: content})
			contents = append(contents, gate.Section{Type: gate.SectionText, Title: title, Text: content})
		}
	}
	command := func(step api.Step) *gate.Value {
		return &gate.Value{Digest: stored.Digest, Format: gate.FormatCommand, Pointer: stored.pointer + "/action/" + string(step)}
	}
	sections = slices.Concat(sections, []gate.Section{{Type: gate.SectionText, Title: "Command", Text: command(api.StepRun)}}, changes)
	if arguments != nil {
		sections = append(sections, gate.Section{Type: gate.SectionFields, Title: argumentsTitle, Fields: arguments})
	}
	if p.Action.PreviewDigest != "" {
		sections = append(sections, gate.Section{Type: gate.SectionText, Title: previewTitle, Text: gate.Stored{Digest: p.Action.PreviewDigest}.Whole(gate.FormatOutput)})
		details = append(details, gate.Field{Label: "preview", Value: command(api.StepPreview)})
	}
	if p.hasCheck() {
		details = append(details, gate.Field{Label: "check", Value: command(api.StepCheck)})
	}
	if len(p.Action.Inputs) > 0 {
		details = append(details, gate.Field{Label: "inputs", Value: stored.At("/action/inputs")})
	} else if arguments == nil {
		details = append(details, gate.Field{Label: "arguments", Value: stored.At("/arguments")})
	}
	return append(sections, contents...), details, nil
}
