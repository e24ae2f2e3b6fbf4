package host

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const socket = "/run/gate/agent.sock"

func compact(text []byte) string { return strings.Join(strings.Fields(string(text)), "") }

func TestSandboxOpensAndCloses(t *testing.T) {
	t.Setenv("CLAUDE_CONFIG_DIR", t.TempDir())
	t.Setenv("CODEX_HOME", filepath.Join(t.TempDir(), "not-installed-yet"))
	for _, h := range All() {
		for _, want := range []SandboxState{Blocked, Open, Open, Blocked, Blocked} {
			if err := h.SetSandbox(socket, want == Open); err != nil {
				t.Fatal(err)
			}
			if got, err := h.Sandbox(socket); got != want || err != nil {
				t.Errorf("%s is %s, %v; want %s", h.Name, got, err, want)
			}
		}
	}
	if left, _ := os.ReadDir(os.Getenv("CODEX_HOME") + "/rules"); len(left) > 0 {
		t.Errorf("closing left %v", left)
	}
}

func TestSocketKeepsOtherSettings(t *testing.T) {
	const mine = `{"sandbox":{"network":{"allowedDomains":["a.example"]},"filesystem":{"denyRead":["~/x"],"allowWrite":["~/y"]},"enabled":false},"model":"m"}`
	const want = `{"sandbox":{"network":{"allowAllUnixSockets":true,"allowedDomains":["a.example"]},` +
		`"filesystem":{"denyRead":["~/x","/run","/tmp/cc-socks"],"allowRead":["` + socket + `"],"allowWrite":["~/y"]},"enabled":false},"model":"m"}`
	opened, err := withSocket([]byte("\uFEFF"+mine+"\r\n"), socket, true)
	if err != nil || compact(opened) != want {
		t.Fatalf("got %s, %v", opened, err)
	}
	if again, _ := withSocket([]byte(want), socket, true); string(again) != want {
		t.Errorf("a second run made %s", again)
	}
	if repaired, _ := withSocket([]byte(strings.Replace(want, `"`+socket+`"`, "", 1)), socket, true); compact(repaired) != want {
		t.Errorf("a repair made %s", repaired)
	}
	if closed, _ := withSocket(opened, socket, false); compact(closed) != mine {
		t.Errorf("closing left %s", closed)
	}
	if _, err := withSocket([]byte("{broken"), socket, true); err == nil {
		t.Error("a broken file was replaced")
	}
}

func TestSocketKeepsTheUsersChoice(t *testing.T) {
	for choice, want := range map[string]SandboxState{"true": Open, "false": Forbidden} {
		mine := `{"sandbox": {"network": {"allowAllUnixSockets": ` + choice + `}}}`
		for _, open := range []bool{true, false} {
			if got, err := withSocket([]byte(mine), socket, open); string(got) != mine || err != nil {
				t.Errorf("%s became %s, %v", mine, got, err)
			}
		}
		if got, _ := claudeSandboxState([]byte(mine), socket); got != want {
			t.Errorf("%s is %s", mine, got)
		}
	}
}
