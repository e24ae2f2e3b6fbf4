package cli

import (
	"bufio"
	"fmt"
	"maps"
	"slices"
	"strings"

	"agentapprovals/cmd/aactl/internal/admin/provision"
	"agentapprovals/daemon/api"
	"agentapprovals/export/upstream/command"
	"agentapprovals/gate/escape"
)

// asker returns the way to ask the owner for a line of text, which is nil without a terminal.
func (a *app) asker() func(question string) (string, error) {
	if !a.interactive() {
		return nil
	}
	return func(question string) (string, error) {
		fmt.Fprint(a.screen(), escape.Line(question)+": ")
		// A terminal gives one line at a time, so this reads no further.
		line, err := bufio.NewReader(a.in).ReadString('\n')
		return strings.TrimSpace(line), err
	}
}

// actionUsage tells the owner how the agent calls the actions that were added.
func actionUsage(draft *provision.Draft, u api.Upstream) []string {
	var calls []string
	hasPlan := false
	for _, t := range u.Tools {
		if t.Mode == "deny" || draft.Extends() && t.Name != draft.Action {
			continue
		}
		hasPlan = hasPlan || t.Mode == "plan"
		call, params := "  aacall "+u.Name+" "+t.Name, draft.Table().Actions[t.Name].Params
		for _, name := range slices.Sorted(maps.Keys(params)) {
			if params[name].Default == nil {
				call += " " + name + "=" + sampleValue(params[name])
			}
		}
		calls = append(calls, escape.Line(call))
	}
	if calls == nil {
		return nil
	}
	lines := slices.Concat([]string{"", "The agent has each action as an MCP tool of `agentapprovals-mcp plans " + u.Name + "`,", "under the name above. From a shell or a Makefile, it runs:"}, calls)
	if hasPlan {
		return append(lines, "A plan waits until you approve it in `aactl inbox`. A read runs at once.")
	}
	return append(lines, "A read runs at once, with no approval.")
}

func sampleValue(p command.Param) string {
	switch {
	case len(p.Enum) > 0:
		return escape.Word(string(p.Enum[0]))
	case p.Kind() == command.File:
		return "PATH"
	case p.Kind() == command.String:
		return "VALUE"
	}
	return strings.ToUpper(string(p.Kind()))
}
