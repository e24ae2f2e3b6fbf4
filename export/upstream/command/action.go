// Package command defines an action's table: fixed command lines with typed slots. It runs nothing.
// The daemon uses it to check the config, and package action to fill the slots.
package command

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"agentapprovals/daemon/api"
)

// Action is an operation that the owner declares.
type Action struct {
	Description string   `toml:"description" json:"description,omitempty"`
	Run         []string `toml:"run" json:"run"`
	// Preview runs with no approval, when a plan is proposed. Check runs after Run has succeeded.
	Preview []string         `toml:"preview" json:"preview,omitempty"`
	Check   []string         `toml:"check" json:"check,omitempty"`
	Params  map[string]Param `toml:"params" json:"params,omitempty"`
}

// Line returns the command line for a step, which is empty if the action has none.
func (a Action) Line(step api.Step) []string {
	switch step {
	case api.StepPreview:
		return a.Preview
	case api.StepCheck:
		return a.Check
	}
	return a.Run
}

// Names returns, in order, the names of the parameters of these types, or else of all.
func (a Action) Names(types ...Type) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(a.Params)), func(name string) bool {
		return types != nil && !slices.Contains(types, a.Params[name].Kind())
	})
}

// Fault is a mistake in an action's table, and the key where it is.
type Fault struct {
	Key     []string
	Message string
}

func (f *Fault) Error() string { return f.Message }

func fault(key []string, format string, args ...any) *Fault {
	return &Fault{key, fmt.Sprintf(format, args...)}
}

var validName = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)

// maxNameBytes leaves room for "propose_" in the 64 characters that hosts allow a tool's name.
const maxNameBytes = 56

// Validate returns the first mistake in the table of the named action, or nil.
func (a Action) Validate(name string) *Fault {
	const nameRule = "a name is up to %d letters, digits, dashes and underscores, starting with a letter"
	if !validName.MatchString(name) || len(name) > maxNameBytes {
		return fault(nil, nameRule, maxNameBytes)
	} else if len(a.Run) == 0 {
		return fault([]string{"run"}, `give the program and its arguments, like run = ["/usr/local/bin/deploy", "--env={env}"]`)
	}
	for _, name := range a.Names() {
		if key := []string{"params", name}; !validName.MatchString(name) || len(name) > maxNameBytes {
			return fault(key, nameRule, maxNameBytes)
		} else if name == api.NoteArgument {
			return fault(key, "the gate uses this name for the agent's note")
		} else if f := a.Params[name].validate(); f != nil {
			return &Fault{append(key, f.Key...), f.Message}
		}
	}
	for _, step := range []api.Step{api.StepRun, api.StepPreview, api.StepCheck} {
		if err := a.validateLine(a.Line(step)); err != nil {
			return fault([]string{string(step)}, "%v", err)
		}
	}
	// A program can open an input by its name, so only the others need a slot.
	used := Slots(slices.Concat(a.Run, a.Preview, a.Check)...)
	for _, name := range a.Names(String, Integer) {
		if !slices.Contains(used, name) {
			return fault([]string{"params", name}, "no argument has the slot {%s}; note that ${%[1]s} and {{%[1]s}} are not slots", name)
		}
	}
	return nil
}

func (a Action) validateLine(line []string) error {
	switch {
	case len(line) == 0:
		return nil
	case line[0] == "" || !strings.HasPrefix(line[0], "/") && strings.ContainsAny(line[0], "/ "):
		return fmt.Errorf("%q is neither a program's name nor its whole path; each argument is a string of its own, and there is no shell", line[0])
	case strings.Contains(strings.Join(line, ""), "\x00"):
		return fmt.Errorf("an argument cannot hold a NUL character")
	}
	for _, argument := range line {
		for _, slot := range Parse(argument).slots() {
			if err := a.validateSlot(argument, slot); err != nil {
				return err
			}
		}
	}
	return a.validateCode(line)
}

func (a Action) validateSlot(argument string, slot position) error {
	p, declared := a.Params[slot.name]
	switch {
	case !declared:
		return fmt.Errorf(`the slot {%s} has no parameter; add params.%[1]s = {}, or write '\{%[1]s}' if the braces are meant literally`, slot.name)
	case p.Kind() == String && p.Enum == nil && namesOption.MatchString(slot.before):
		return fmt.Errorf("in %q the agent would choose the option; write the option's name out, as in --name={%s}, or give the parameter an enum", argument, slot.name)
	}
	for _, value := range p.fixedValues() {
		if err := slot.admit(string(value)); err != nil && p.Kind() != Text {
			return fmt.Errorf("%q, a value of %s, %w", value, slot.name, err)
		}
	}
	return nil
}
