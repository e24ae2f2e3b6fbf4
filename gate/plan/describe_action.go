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

// Series implements gate.Serial, for an action with inputs: the same command line, which likely has the same target, and then any call of that action.
func (Kind) Series(text []byte) []string {
	var p payload
	if json.Unmarshal(text, &p) != nil || p.Action == nil || len(p.Action.Inputs) == 0 {
		return nil
	}
	action := p.Upstream + " " + p.Tool
	return []string{fmt.Sprintf("%s %q", action, p.Action.Run), action}
}

// input returns the content of an input, or nil if there is none or it is too large to show.
func (p payload) input(stored gate.Stored, name string) *gate.Value {
	switch f := fileArgument(p.Arguments, name); {
	case p.Action == nil || !slices.Contains(p.Action.Inputs, name) || f.Size > maxShownBytes:
		return nil
	case f.Digest != "":
		return gate.Stored{Digest: f.Digest}.Whole(gate.FormatFile)
	}
	return &gate.Value{Digest: stored.Digest, Format: gate.FormatFile, Pointer: "/arguments/" + name}
}

// describeAction shows the command, the changes, how the inputs differ from the last ones applied, the
// other arguments, the preview, and the inputs in full.
func (p payload) describeAction(proposal gate.Proposal, changes []gate.Section, last *gate.Proposal, load gate.Loader) (sections []gate.Section, details []gate.Field, err error) {
	stored := proposal.Payload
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
		switch content := p.input(stored, m.name); {
		case !slices.Contains(p.Action.Inputs, m.name):
			arguments = append(arguments, field)
		case content == nil:
			sections = append(sections, gate.Warning(fmt.Sprintf("%s has %s, and is not shown; `aactl show %.8s --attachment %s > FILE` saves it.",
				title, humanize.IBytes(uint64(fileArgument(p.Arguments, m.name).Size)), proposal.ID, api.InputPath(m.name))))
		case last == nil || earlier.input(last.Payload, m.name) == nil:
			contents = append(contents, gate.Section{Type: gate.SectionText, Title: title + " (nothing to compare with)", Text: content})
		default:
			changes = append(changes, gate.Section{Type: gate.SectionDiff, Title: title + since, Before: earlier.input(last.Payload, m.name), After: content})
			contents = append(contents, gate.Section{Type: gate.SectionText, Title: title, Text: content})
		}
	}
	command := func(step api.Step) *gate.Value {
		return &gate.Value{Digest: stored.Digest, Format: gate.FormatCommand, Pointer: "/action/" + string(step)}
	}
	sections = slices.Concat(sections, []gate.Section{{Type: gate.SectionText, Title: "Command", Text: command(api.StepRun)}}, changes)
	if arguments != nil {
		sections = append(sections, gate.Section{Type: gate.SectionFields, Title: "Arguments", Fields: arguments})
	}
	if p.Action.PreviewDigest != "" {
		sections = append(sections, gate.Section{Type: gate.SectionText, Title: "Preview", Text: gate.Stored{Digest: p.Action.PreviewDigest}.Whole(gate.FormatOutput)})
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
