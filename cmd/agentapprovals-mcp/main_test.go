package main

import (
	"os"
	"strings"
	"testing"

	dt "agentapprovals/daemon/tests/daemontest"
)

func TestMain(m *testing.M) { os.Exit(dt.Main(m)) }

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is missing from: %s", part, got)
		}
	}
}

func TestUsage(t *testing.T) {
	for _, c := range []struct {
		args, want string
		exit       int
	}{
		{"--version", "agentapprovals-mcp ", 0},
		{"--help", "AA_AGENT_TOKEN_FILE", 0},
		{"documents -h", "Usage:", 0},
		{"documents", "", 0},
		{"plans ads", "", 0},
		{"plans", "the name of one upstream", 2},
		{"plans ../ads", "the name of one upstream", 2},
		{"nonsense", `unknown tool set "nonsense"`, 2},
		{"documents more", "--help", 2},
		{"--\x1b[2K", "<U+001B>", 2},
	} {
		cmd := dt.Command(dt.Self(), dt.Program(t, "agentapprovals-mcp"), strings.Fields(c.args)...)
		out, err := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != c.exit {
			t.Errorf("%q ended with %v, want status %d", c.args, err, c.exit)
		}
		wantText(t, string(out), c.want)
	}
}
