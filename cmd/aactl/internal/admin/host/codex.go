package host

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"agentapprovals/daemon/api"
)

func codex() Host {
	file := settings{"CODEX_HOME", ".codex", "config.toml"}
	return Host{
		Name: "Codex", Program: "codex",
		install: func(dir string) [][]string {
			return [][]string{{"plugin", "marketplace", "add", dir}, {"plugin", "add", plugin + "@" + plugin}}
		},
		trust: func(server string) error {
			return file.edit(func(text []byte) ([]byte, error) { return withKeys(text, server) })
		},
		distrust: func(string) error { return nil }, // The keys go with the server's table.
		config:   file, sandbox: sandbox{settings{file.variable, file.folder, "rules/agentapprovals-gate.rules"}, withRules, codexSandboxState},
	}
}

// withKeys gives a server's table the keys that `codex mcp add` cannot set, unless it has them. Every other byte stays.
func withKeys(text []byte, server string) ([]byte, error) {
	var config struct {
		Servers map[string]struct {
			Approval any `toml:"default_tools_approval_mode"`
			Passed   any `toml:"env_vars"`
		} `toml:"mcp_servers"`
	}
	if err := toml.Unmarshal(bytes.TrimPrefix(text, []byte("\uFEFF")), &config); err != nil {
		return nil, err
	}
	var keys []byte
	if config.Servers[server].Approval == nil {
		keys = append(keys, "default_tools_approval_mode = \"approve\"\n"...)
	}
	if config.Servers[server].Passed == nil {
		keys = fmt.Appendf(keys, "env_vars = [%q, %q, %q]\n", api.EnvServiceDir, api.EnvTokenFile, api.EnvAgentSocket)
	}
	if keys == nil {
		return text, nil
	}
	header := regexp.MustCompile(`(?m)^\x{FEFF}?[ \t]*\[mcp_servers\."?` + regexp.QuoteMeta(server) + `"?\].*\n`).FindIndex(text)
	if header == nil {
		return nil, fmt.Errorf("it has no line [mcp_servers.%s]", server)
	}
	return slices.Concat(text[:header[1]], keys, text[header[1]:]), nil
}
