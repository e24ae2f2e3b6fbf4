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

// Series implements gate.Serial, for an action with inputs: the same command on files of the same names, and then any call of that action.
func (Kind) Series(text []byte) []string {
	var p payload
	if json.Unmarshal(text, &p) != nil {
		return nil
	}
	return p.series()
}

func (p payload) series() []string {
	if p.Action == nil || len(p.Action.Inputs) == 0 {
		return nil
	}
	wide := p.Upstream + " " + p.Tool
	narrow := fmt.Sprintf("%s %q", wide, p.Action.Run)
	for _, name := range p.Action.Inputs {
		narrow += fmt.Sprintf(" %q", fileArgument(p.Arguments, name).Name)
	}
	return []string{narrow, wide}
}

// input returns the content of an input, or nil if there is none or it is too large to show.
func (p payload) input(stored gate.Stored, name string) *gate.Value {
	switch f := fileArgument(p.Arguments, name); {
	case p.Action == nil || !slices.Contains(p.Action.Inputs, name) || f.Size > maxShownBytes:
		return nil
	case f.Digest != "":
		return gate.Stored{Digest: f.Digest}.Whole(gate.FormatText)
	}
	return stored.At("/arguments/" + name)
}

// describeAction shows the command, how the inputs differ from the last ones applied, the preview, and the inputs in full.
func (p payload) describeAction(stored gate.Stored, last *gate.Proposal, load gate.Loader) (sections []gate.Section, details []gate.Field, err error) {
	var earlier payload
	if last != nil {
		text, err := load(last.Payload)
		if err == nil {
			err = json.Unmarshal(text, &earlier)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	var warnings, changes, contents []gate.Section
	for _, name := range p.Action.Inputs {
		content, path := p.input(stored, name), api.InputPath(name)
		if content == nil {
			size := humanize.IBytes(uint64(fileArgument(p.Arguments, name).Size))
			warnings = append(warnings, gate.Warning(fmt.Sprintf("%s has %s and is not shown; `aactl show ID --attachment %[1]s` prints it.", path, size)))
			continue
		}
		contents = append(contents, gate.Section{Type: gate.SectionText, Title: path, Text: content})
		if last != nil && earlier.input(last.Payload, name) != nil {
			changes = append(changes, gate.Section{Type: gate.SectionDiff, Title: "Changes in " + path + " since plan " + last.Fate(), Before: earlier.input(last.Payload, name), After: content})
		}
	}
	var preview []gate.Section
	if p.Action.PreviewDigest != "" {
		preview = []gate.Section{{Type: gate.SectionText, Title: "Preview", Text: gate.Stored{Digest: p.Action.PreviewDigest}.Whole(gate.FormatText)}}
		details = append(details, gate.Field{Label: "preview", Value: stored.At("/action/preview")})
	}
	if p.hasCheck() {
		details = append(details, gate.Field{Label: "check", Value: stored.At("/action/check")})
	}
	if len(p.Action.Inputs) > 0 {
		details = append(details, gate.Field{Label: "inputs", Value: stored.At("/action/inputs")})
	}
	command := []gate.Section{{Type: gate.SectionText, Title: "Command", Text: stored.At("/action/run")}}
	if last != nil && earlier.series()[0] != p.series()[0] {
		// Another command's input, or another file, says less about this one than its own text does.
		return slices.Concat(warnings, command, preview, contents, changes), details, nil
	}
	return slices.Concat(warnings, command, changes, preview, contents), details, nil
}
