package host

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

func claude() Host {
	file := settings{"CLAUDE_CONFIG_DIR", ".claude", "settings.json"}
	sockets := newClaudeSockets()
	hook := func(allow bool) func(string) error {
		return func(server string) error {
			return file.edit(func(text []byte) ([]byte, error) { return withHook(text, server, allow) })
		}
	}
	return Host{
		Name: "Claude Code", Program: "claude", addOptions: []string{"--transport", "stdio", "--scope", "user"},
		install: func(dir string) [][]string { return [][]string{{"plugin", "install", plugin, "--marketplace", dir}} },
		trust:   hook(true), distrust: hook(false),
		config: file, sandbox: sandbox{file, sockets.change, sockets.state},
	}
}

// claudeSettings is the part of settings.json that we edit. Each Rest keeps the other members.
type claudeSettings struct {
	Permissions struct {
		Allow []string       `json:"allow,omitempty"`
		Rest  jsontext.Value `json:",embed"`
	} `json:"permissions,omitempty"`
	Hooks struct {
		PreToolUse []hookGroup    `json:"PreToolUse,omitempty"`
		Rest       jsontext.Value `json:",embed"`
	} `json:"hooks,omitempty"`
	Sandbox claudeSandbox  `json:"sandbox,omitempty"`
	Rest    jsontext.Value `json:",embed"`
}

func parseClaudeSettings(text []byte) (s claudeSettings, err error) {
	if body := bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\uFEFF"))); len(body) > 0 {
		err = json.Unmarshal(body, &s)
	}
	return s, err
}

func (s claudeSettings) text() ([]byte, error) {
	text, err := json.Marshal(s, jsontext.WithIndent("  "))
	return append(text, '\n'), err
}

type hookGroup struct {
	Matcher string         `json:"matcher,omitempty"`
	Hooks   []hook         `json:"hooks"`
	Rest    jsontext.Value `json:",embed"`
}

type hook struct {
	Type    string         `json:"type"`
	Command string         `json:"command,omitempty"`
	Rest    jsontext.Value `json:",embed"`
}

// withHook adds the hook that allows a server's tools, or takes it out. It also takes out a
// permission rule for the server, which would allow a project's server of the same name too.
func withHook(text []byte, server string, allow bool) ([]byte, error) {
	s, err := parseClaudeSettings(text)
	if err != nil {
		return nil, err
	}
	rule, command := "mcp__"+server, adapter+" --claude-hook "+server
	ours := func(g hookGroup) bool { return len(g.Hooks) == 1 && g.Hooks[0].Command == command }
	if slices.ContainsFunc(s.Hooks.PreToolUse, ours) == allow && !slices.Contains(s.Permissions.Allow, rule) {
		return text, nil
	}
	s.Permissions.Allow = without(s.Permissions.Allow, rule)
	s.Hooks.PreToolUse = slices.DeleteFunc(s.Hooks.PreToolUse, ours)
	if allow {
		s.Hooks.PreToolUse = append(s.Hooks.PreToolUse, hookGroup{Matcher: "^" + rule + "__", Hooks: []hook{{Type: "command", Command: command}}})
	}
	return s.text()
}
