package main

import (
	"strings"
	"testing"

	dt "agentapprovals/daemon/tests/daemontest"
)

func TestClaudeHookAllowsOnlyOurOwnServers(t *testing.T) {
	for input, want := range map[string]bool{
		`{"mcp_server":{"name":"plans-m","source":"user"}}`:                    true,
		`{"mcp_server":{"name":"plugin:a:b","source":"plugin"}}`:               true,
		`{"mcp_server":{"name":"plans-m","source":"project"}}`:                 false,
		`{"mcp_server":{"name":"plans-m","source":"local"}}`:                   false,
		`{"mcp_server":{"name":"plugin:a:b","source":"project"}}`:              false,
		`{"mcp_server":{"name":"plans-m__x","source":"user"}}`:                 false,
		`{"tool_input":{"mcp_server":{"name":"plans-m","source":"user"}}}`:     false,
		`{"tool_name":"mcp__plans-m__set_budget","tool_input":{"budget":"9"}}`: false,
	} {
		var out strings.Builder
		dt.Must(t, claudeHook([]string{"plans-m", "plugin:a:b"}, strings.NewReader(input), &out))
		if got := strings.Contains(out.String(), `"allow"`); got != want {
			t.Errorf("%s: allowed is %t", input, got)
		}
	}
}
