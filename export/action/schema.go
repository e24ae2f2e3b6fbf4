package action

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/daemon/api"
	"agentapprovals/export/upstream/command"
	"agentapprovals/export/upstream/wire"
)

// definition is an action as an MCP tool. It leaves the command line out, since that may hold a key.
type definition struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	InputSchema struct {
		Type                 string              `json:"type"`
		Properties           map[string]property `json:"properties"`
		Required             []string            `json:"required,omitempty"`
		AdditionalProperties bool                `json:"additionalProperties"`
	} `json:"inputSchema"`
}

type property struct {
	Type        command.Type     `json:"type"`
	Description string           `json:"description,omitempty"`
	Enum        []jsontext.Value `json:"enum,omitempty"`
	Pattern     string           `json:"pattern,omitempty"`
	Default     jsontext.Value   `json:"default,omitzero"`
}

// Tools lists the actions.
func (u *Upstream) Tools(context.Context) (tools []wire.Tool, err error) {
	for _, name := range slices.Sorted(maps.Keys(u.actions)) {
		a := u.actions[name]
		d := definition{Name: name, Description: a.Description}
		d.InputSchema.Type, d.InputSchema.Properties = "object", map[string]property{}
		for _, param := range a.Names() {
			if d.InputSchema.Properties[param] = describe(a.Params[param]); a.Params[param].Default == nil {
				d.InputSchema.Required = append(d.InputSchema.Required, param)
			}
		}
		text, err := json.Marshal(d, json.Deterministic(true))
		if err != nil {
			return nil, err
		}
		tools = append(tools, wire.Tool{Name: name, Definition: text})
	}
	return tools, nil
}

func describe(p command.Param) property {
	out := property{Type: command.String, Description: p.Description}
	literal := func(l command.Literal) jsontext.Value {
		value, _ := encode(p, string(l)) // The config is valid UTF-8.
		return value
	}
	for _, value := range p.Enum {
		out.Enum = append(out.Enum, literal(value))
	}
	if p.Default != nil {
		out.Default = literal(*p.Default)
	}
	if p.Pattern != "" {
		out.Pattern = p.Anchored()
	}
	explain := func(format string, args ...any) {
		if out.Description = strings.TrimSpace(out.Description); out.Description != "" {
			out.Description = strings.TrimSuffix(out.Description, ".") + ". "
		}
		out.Description += fmt.Sprintf(format, args...)
	}
	switch p.Kind() {
	case command.Integer:
		out.Type = command.Integer
	case command.Text:
		explain("Give the content itself, up to %d KiB.", api.MaxTextBytes>>10)
	case command.File:
		explain("Give the path of a file of up to %d MiB. It is read once, at this call.", api.MaxFileBytes>>20)
	}
	return out
}
