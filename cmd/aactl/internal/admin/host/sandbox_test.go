package host

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const socket = "/run/gate/agent.sock"

var machine, container = claudeSockets{}, claudeSockets{needsNested: true}

func compact(text []byte) string { return strings.Join(strings.Fields(string(text)), "") }

func TestSandboxOpensAndCloses(t *testing.T) {
	t.Setenv("CLAUDE_CONFIG_DIR", t.TempDir())
	t.Setenv("CODEX_HOME", filepath.Join(t.TempDir(), "not-installed-yet"))
	for _, h := range All() {
		for _, want := range []SandboxState{Blocked, Open, Open, Blocked, Blocked} {
			if err := h.SetSandbox(socket, want == Open); err != nil {
				t.Fatal(err)
			}
			if got, err := h.Sandbox(socket); (got == Blocked) != (want == Blocked) || err != nil {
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
	opened, err := machine.change([]byte("\uFEFF"+mine+"\r\n"), socket, true)
	if err != nil || compact(opened) != want {
		t.Fatalf("got %s, %v", opened, err)
	}
	if again, _ := machine.change([]byte(want), socket, true); string(again) != want {
		t.Errorf("a second run made %s", again)
	}
	if repaired, _ := machine.change([]byte(strings.Replace(want, `"`+socket+`"`, "", 1)), socket, true); compact(repaired) != want {
		t.Errorf("a repair made %s", repaired)
	}
	if closed, _ := machine.change(opened, socket, false); compact(closed) != mine {
		t.Errorf("closing left %s", closed)
	}
	if _, err := machine.change([]byte("{broken"), socket, true); err == nil {
		t.Error("a broken file was replaced")
	}
}

func TestSocketKeepsTheUsersChoice(t *testing.T) {
	for choice, want := range map[string]SandboxState{"true": Open, "false": Forbidden} {
		mine := `{"sandbox": {"network": {"allowAllUnixSockets": ` + choice + `}}}`
		for _, open := range []bool{true, false} {
			if got, err := machine.change([]byte(mine), socket, open); string(got) != mine || err != nil {
				t.Errorf("%s became %s, %v", mine, got, err)
			}
		}
		if got, _ := machine.state([]byte(mine), socket); got != want {
			t.Errorf("%s is %s", mine, got)
		}
	}
}

func TestOnlyAContainerGetsTheWeakerSandbox(t *testing.T) {
	opened, _ := container.change(nil, socket, true)
	if state, err := container.state(opened, socket); state != OpenNested || !strings.Contains(compact(opened), `"enableWeakerNestedSandbox":true`) {
		t.Errorf("%s is %s, %v", opened, state, err)
	}
	if closed, _ := container.change(opened, socket, false); compact(closed) != "{}" {
		t.Errorf("closing left %s", closed)
	}
	// Allowing sockets alone would keep every command from starting.
	const mine = `{"sandbox": {"enableWeakerNestedSandbox": false}}`
	if got, _ := container.change([]byte(mine), socket, true); string(got) != mine {
		t.Errorf("%s became %s", mine, got)
	}
}
