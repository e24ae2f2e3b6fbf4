//go:build recipes

package recipetest

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func TestMain(m *testing.M) { os.Exit(dt.Main(m)) }

// The exit statuses of aacall.
const (
	refused = 65
	pending = 75
)

// installed is a recipe in a running daemon, with an agent that calls it through aacall.
type installed struct {
	*dt.Daemon
	agent            *dt.Agent
	upstream, folder string
}

// install starts a daemon that has copies of the programs on its PATH, and the secrets, each NAME=VALUE, in its environment.
func install(t *testing.T, upstream, recipe string, programs []string, secrets ...string) installed {
	t.Helper()
	dt.NeedRoot(t)
	bin := dt.TempDir(t, dt.Self())
	for _, program := range programs {
		dt.Must(t, dt.Command(dt.Self(), "install", program, bin).Run())
	}
	d := dt.New(t, dt.ServiceUID, dt.OwnerUID, recipe)
	d.Wrap = append([]string{"env", "PATH=" + bin + ":/usr/bin:/bin"}, secrets...)
	d.Start()
	return installed{d, d.Agent("coder"), upstream, dt.TempDir(t, dt.AgentUID)}
}

// file saves a file in the agent's folder, and returns its name.
func (r installed) file(t *testing.T, name, content string) string {
	t.Helper()
	dt.Must(t, os.WriteFile(filepath.Join(r.folder, name), []byte(content), 0o644))
	return name
}

// aacall ends the test unless aacall ends with that status, and returns all that it printed.
func (r installed) aacall(t *testing.T, status int, args ...string) string {
	t.Helper()
	cmd := r.Command(r.agent.UID, "aacall", args...)
	cmd.Dir, cmd.Env = r.folder, append(cmd.Env, api.EnvTokenFile+"="+r.agent.TokenFile)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status {
		t.Fatalf("aacall %.300q: %v, want status %d:\n%.3000s", args, err, status, out)
	}
	return string(out)
}

// call calls a tool, and does not wait for a plan.
func (r installed) call(t *testing.T, status int, args ...string) string {
	t.Helper()
	return r.aacall(t, status, append([]string{"--wait=0s", r.upstream}, args...)...)
}

var resumeHint = regexp.MustCompile(`--resume ([\w-]+)`)

// propose makes a plan, and returns what the owner gets of it.
func (r installed) propose(t *testing.T, args ...string) api.Proposal {
	t.Helper()
	return r.Review(resumeHint.FindStringSubmatch(r.call(t, pending, args...))[1]).Proposal
}

// run approves a plan, wants it to end with that status, and returns its output.
func (r installed) run(t *testing.T, status int, p api.Proposal) string {
	t.Helper()
	r.Decide(api.Approve, p)
	return r.aacall(t, status, "--resume", p.ID)
}

func (r installed) wantVerified(t *testing.T, p api.Proposal) {
	t.Helper()
	if p = r.Review(p.ID).Proposal; p.State != gate.Applied || p.Verified == nil || !*p.Verified {
		t.Errorf("%s is %s (%s); want it applied and verified", p.Title, p.State, p.Message)
	}
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%.3000s", part, text)
		}
	}
}

func wantEqual[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
}
