package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"agentapprovals/daemon/api"
	"agentapprovals/gate/escape"
)

func (c caller) list(ctx context.Context, upstream string) error {
	tools, err := c.tools(ctx, upstream)
	if err != nil {
		return err
	} else if len(tools) == 0 {
		return noTools(upstream)
	}
	var described []string
	for _, tool := range tools {
		d, err := define(tool)
		if err != nil {
			return err
		}
		described = append(described, describeTool(tool, d))
	}
	// It is escaped already, even for a pipe.
	_, stdout.err = fmt.Print(strings.Join(described, "\n"))
	return nil
}

func describeTool(tool api.Tool, d definition) string {
	var out strings.Builder
	mode := "needs approval"
	if tool.Read {
		mode = "read"
	}
	fmt.Fprintf(&out, "%s (%s)\n", escape.Line(tool.Original), mode)
	if d.Description != "" {
		fmt.Fprintf(&out, "  %s\n", oneLine(d.Description))
	}
	for _, rule := range tool.Rules {
		fmt.Fprintf(&out, "  Rule: %s\n", oneLine(rule))
	}
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, name := range slices.Sorted(maps.Keys(d.Input.Properties)) {
		p := d.parameter(name)
		if slices.Contains(tool.Files, name) {
			p.types = []string{"file"}
		} else if len(p.types) == 0 {
			p.types = []string{"any"}
		}
		facts := p.facts(slices.Contains(d.Input.Required, name))
		fmt.Fprintf(table, "    %s\t%s\t%s\n", escape.Line(name), escape.Line(strings.Join(p.types, " or ")), facts)
	}
	table.Flush()
	return out.String()
}

func (p parameter) facts(required bool) string {
	text := "optional"
	if required {
		text = "required"
	} else if p.Default != nil {
		text = "default " + string(p.Default)
	}
	var values []string
	for _, value := range p.Enum {
		values = append(values, string(value))
	}
	if len(values) > 0 {
		text += "; one of " + strings.Join(values, ", ")
	}
	if p.Pattern != "" {
		text += "; matches " + p.Pattern
	}
	if text = escape.Line(text); p.Description != "" {
		text += ". " + oneLine(p.Description)
	}
	return text
}

func oneLine(text string) string { return escape.Line(strings.Join(strings.Fields(text), " ")) }
