package main

import (
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json"
)

const allowCall = `{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"allow","permissionDecisionReason":"The gate asks the owner itself."}}`

// claudeHook is a PreToolUse hook of Claude Code's. It lets a call to one of the named servers run
// without a prompt, and says nothing about any other. A permission rule would be unsafe: it knows a
// server by its name alone, and a project's .mcp.json can give that name to any program.
func claudeHook(servers []string, in io.Reader, out io.Writer) error {
	var call struct {
		Server struct {
			Name   string `json:"name"`
			Source string `json:"source"`
		} `json:"mcp_server"`
	}
	if err := json.UnmarshalRead(in, &call); err != nil {
		return fmt.Errorf("cannot read the hook's input: %w", err)
	}
	if s := call.Server; !slices.Contains(servers, s.Name) || s.Source != "user" && s.Source != "plugin" {
		return nil
	}
	_, err := fmt.Fprintln(out, allowCall)
	return err
}
