package plan

import (
	"cmp"
	"slices"
	"strings"
)

// The tools that the adapter adds to every upstream's.
const (
	toolUndo     = "propose_undo"
	toolBatch    = "propose_batch"
	toolGet      = "get_plan"
	toolList     = "list_plans"
	toolWithdraw = "withdraw_plan"
)

const proposePrefix = "propose_"

// Recipe is the owner's config for an upstream's tools.
type Recipe struct {
	Read  []string          `toml:"read"`
	Deny  []string          `toml:"deny"`
	Write map[string]*Write `toml:"write"`
	// Resources lets agents read the server's resources. Prompts, unless it is false, lets them get its prompts.
	Resources bool  `toml:"resources"`
	Prompts   *bool `toml:"prompts"`
}

// Write says how one tool's plans are shown, checked and undone. Its expressions are CEL.
type Write struct {
	Name   string  `toml:"name"`
	Before *Before `toml:"before"`
	Label  string  `toml:"label"`
	After  string  `toml:"after"`
	Rules  []Rule  `toml:"rules"`
	Undo   *Undo   `toml:"undo"`

	label, after *expression
}

// ruleKeys returns the keys that the rules may read in the arguments.
func (w *Write) ruleKeys() (keys []string) {
	for _, rule := range w.Rules {
		keys = append(keys, rule.require.keys...)
	}
	return keys
}

// Before reads the value that a call changes.
type Before struct {
	Tool  string `toml:"tool"`
	Args  string `toml:"args"`
	Value string `toml:"value"`
	// Absent tells, from the text of an error reply, that there is no value yet.
	Absent string `toml:"absent"`

	args, value, absent *expression
}

// Rule must hold for a plan to be proposed, edited or carried out.
type Rule struct {
	Require string `toml:"require"`
	Message string `toml:"message"`

	require *expression
}

func (r Rule) message() string { return cmp.Or(r.Message, "it requires `"+r.Require+"`") }

// Undo is the call that puts the value before back.
type Undo struct {
	Tool string `toml:"tool"`
	Args string `toml:"args"`

	args *expression
}

// write returns a tool's table, or an empty one.
func (r *Recipe) write(tool string) *Write {
	if w := r.Write[tool]; w != nil {
		return w
	}
	return new(Write)
}

// planName is what a tool is offered as, if it is neither read nor denied.
func (r *Recipe) planName(tool string) string {
	if name := r.write(tool).Name; name != "" {
		return name
	}
	return proposePrefix + tool
}

// Mode is what the gate does with a tool.
type Mode string

// The modes.
const (
	ModeRead Mode = "read"
	ModePlan Mode = "plan"
	ModeDeny Mode = "deny"
)

// Mode returns what the recipe says of a tool. Whatever it does not list is a plan.
func (r *Recipe) Mode(tool string) Mode {
	switch {
	case slices.Contains(r.Deny, tool):
		return ModeDeny
	case slices.Contains(r.Read, tool):
		return ModeRead
	}
	return ModePlan
}

// Resolve returns the upstream's tool that is offered under a name.
func (r *Recipe) Resolve(name string) (tool string, ok bool) {
	if r.Mode(name) == ModeRead {
		return name, true
	}
	tool = strings.TrimPrefix(name, proposePrefix)
	for renamed, w := range r.Write {
		if w.Name != "" && w.Name == name {
			tool = renamed
		}
	}
	return tool, !reserved(name) && r.Mode(tool) == ModePlan && r.planName(tool) == name
}

func reserved(name string) bool {
	return name == toolUndo || name == toolBatch || name == toolGet || name == toolList || name == toolWithdraw
}

// ValidToolName reports whether MCP allows name for a tool.
func ValidToolName(name string) bool {
	return name != "" && len(name) <= 128 && strings.Trim(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-") == ""
}
