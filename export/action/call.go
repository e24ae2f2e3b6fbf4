package action

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/daemon/api"
	"agentapprovals/export/upstream/command"
	"agentapprovals/gate"
)

// call is an action with values that have been checked.
type call struct {
	action command.Action
	// values holds the strings, integers and texts, and files the rest.
	values map[string]string
	files  map[string]api.File
	lines  map[api.Step][]string
}

// newCall checks arguments against an action's parameters. Its refusal names all that is wrong, so that one repair will do.
func newCall(a command.Action, arguments jsontext.Value) (*call, error) {
	var given map[string]jsontext.Value
	if err := json.Unmarshal(arguments, &given); err != nil {
		return nil, gate.Errorf(gate.CodeInvalid, "the arguments must be a JSON object: %.300v", err)
	}
	c := &call{a, map[string]string{}, map[string]api.File{}, map[api.Step][]string{}}
	var problems []string
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if _, declared := a.Params[name]; !declared {
			problems = []string{fmt.Sprintf("there is no parameter %.70q; the action takes %s", name, cmp.Or(strings.Join(a.Names(), ", "), "none"))}
			break
		}
	}
	for _, name := range a.Names() {
		if err := c.set(name, a.Params[name], given[name]); err != nil {
			problems = append(problems, name+" "+err.Error())
		}
	}
	if problems != nil {
		return nil, gate.Errorf(gate.CodeInvalid, "%s", strings.Join(problems, "; "))
	}
	return c, c.fill()
}

// set takes in one value. The error is the end of a sentence about it.
func (c *call) set(name string, p command.Param, value jsontext.Value) error {
	var text string
	switch kind := p.Kind(); {
	// Some models give null for a parameter that they mean to leave out.
	case (value == nil || value.Kind() == 'n') && p.Default != nil:
		text = string(*p.Default)
	case value == nil && p.Enum != nil:
		return fmt.Errorf("is missing, and %w", p.NotInEnum())
	case value == nil:
		return errors.New("is missing")
	case kind == command.File:
		return c.setFile(name, value)
	case kind == command.Integer:
		text = string(value)
	case value.Kind() != '"' || json.Unmarshal(value, &text) != nil:
		return errors.New("must be a string")
	}
	c.values[name] = text
	return p.Admit(text)
}

func (c *call) setFile(name string, value jsontext.Value) error {
	var f api.File
	err := json.Unmarshal(value, &f, json.RejectUnknownMembers(true))
	switch digest, _ := hex.DecodeString(f.Digest); {
	case err != nil || len(digest) != 32 || f.Size < 0 || len(f.Name) > api.MaxStringBytes:
		return errors.New("must be a file: give its path to aacall or to the MCP tool, which send its content")
	case f.Size > api.MaxFileBytes:
		return fmt.Errorf("has %d bytes, and the limit for a file is %d", f.Size, api.MaxFileBytes)
	}
	c.files[name] = f
	return nil
}

// inputs returns the parameters that the program gets as files.
func (c *call) inputs() []string { return c.action.Names(command.Text, command.File) }

// fill makes every command line, so that a value which only the check would refuse is refused before the run.
func (c *call) fill() error {
	slots := maps.Clone(c.values)
	for _, name := range c.inputs() {
		slots[name] = api.InputPath(name)
	}
	for _, step := range []api.Step{api.StepRun, api.StepPreview, api.StepCheck} {
		for _, template := range c.action.Line(step) {
			argument, err := command.Parse(template).Fill(slots)
			if err != nil {
				return gate.Errorf(gate.CodeInvalid, "%v", err)
			}
			c.lines[step] = append(c.lines[step], argument)
		}
	}
	return nil
}

// commands describes the call to the daemon.
func (c *call) commands(tool string) (api.Commands, error) {
	out := api.Commands{Summary: tool, Inputs: c.inputs(), Run: c.lines[api.StepRun], Preview: c.lines[api.StepPreview], Check: c.lines[api.StepCheck]}
	arguments, identity := map[string]jsontext.Value{}, fmt.Appendf(nil, "%q", c.lines)
	for _, name := range c.action.Names() {
		var err error
		switch p, value := c.action.Params[name], c.values[name]; p.Kind() {
		case command.File:
			arguments[name], err = json.Marshal(c.files[name])
			out.Summary += fmt.Sprintf(" %s=%.60s", name, path.Base(c.files[name].Name))
		default:
			if arguments[name], err = encode(p, value); p.Kind() == command.Integer || p.Kind() == command.String && p.Enum != nil {
				out.Summary += " " + name + "=" + value
			}
		}
		if identity = fmt.Appendf(identity, " %s %q %s", name, c.values[name], c.files[name].Digest); err != nil {
			return out, err
		}
	}
	var err error
	out.Identity = gate.Digest(identity)
	out.Arguments, err = json.Marshal(arguments, json.Deterministic(true))
	return out, err
}

// encode returns a value that is not a file as JSON.
func encode(p command.Param, value string) (jsontext.Value, error) {
	if p.Kind() == command.Integer {
		return jsontext.Value(value), nil
	}
	return json.Marshal(value)
}
