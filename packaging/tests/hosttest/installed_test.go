//go:build hosts && system

package hosttest

import (
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	dt "agentapprovals/daemon/tests/daemontest"
	st "agentapprovals/packaging/tests/systemtest"
)

// installTools puts the real programs where their installers do: Claude Code's native one, nvm, npm and Go's.
const installTools = `
mkdir -p .local/bin .local/share/claude/versions .claude/skills/house-style .agents/skills/house-style .codex sdk
cp /mnt/modules/@anthropic-ai/claude-code-linux-*/claude .local/share/claude/versions/2.1.358
ln -s ~/.local/share/claude/versions/2.1.358 .local/bin/claude
node=.nvm/versions/node/v24.16.0; mkdir -p $node/bin $node/lib/node_modules
cp /mnt/node/bin/node $node/bin; ldd /mnt/node/bin/node | grep -o '/mnt/node/[^ ]*' | xargs -r cp -t $node/lib
cp -r /mnt/modules/@openai $node/lib/node_modules; ln -s ../lib/node_modules/@openai/codex/bin/codex.js $node/bin/codex
mkdir sdk/go1.26.8; cp -r /mnt/go/{bin,VERSION,go.env} sdk/go1.26.8; mkdir -p sdk/go1.26.8/pkg/tool

echo 'Always rhyme.' | tee .claude/CLAUDE.md >.codex/AGENTS.md
printf -- '---\nname: house-style\ndescription: How we write.\n---\nPlainly.\n' | tee .claude/skills/house-style/SKILL.md >.agents/skills/house-style/SKILL.md
git config --global user.name Olga; git config --global user.email olga@example.org
git init -q -b main project; git -C project commit -q --allow-empty -m start
`

// sandboxOn are the arguments with which a host works unattended, with its own sandbox in force.
func sandboxOn(p product, url string) []string {
	if _, isClaude := p.(claude); isClaude {
		return append(p.args(url, false), "--allowedTools", "Bash", "--settings", `{"sandbox":{"enabled":true,"failIfUnavailable":true,"allowUnsandboxedCommands":false}}`)
	}
	return append(p.args(url, false), "--sandbox", "workspace-write")
}

// bootWithHosts returns a machine with the package, on which the owner has both hosts and a project. Nothing is set up.
func bootWithHosts(t *testing.T, release st.Release) *st.Machine {
	node, err := filepath.EvalSymlinks(installed(t, "../../../.cache/node/bin/node"))
	dt.Must(t, err)
	goProgram, err := filepath.EvalSymlinks(dt.NeedProgram(t, "go"))
	dt.Must(t, err)
	m := release.BootBare(t, "--bind-ro="+installed(t, "node_modules")+":/mnt/modules",
		"--bind-ro="+filepath.Join(node, "../..")+":/mnt/node", "--bind-ro="+filepath.Join(goProgram, "../..")+":/mnt/go")
	m.Install(t, st.Version)
	m.Must(t, st.Owner, installTools)
	return m
}

// launchInstalled shares one of the owner's projects with a host whose sandbox is on, and returns the model's
// first request too. A wrapper is a command that starts the host.
func launchInstalled(t *testing.T, m *st.Machine, p product, project string, wrapper ...string) (*agentHost, string) {
	h := &agentHost{product: p, t: t, name: filepath.Base(p.program()), model: model{p, make(chan []byte), make(chan *toolCall)}}
	server := httptest.NewUnstartedServer(h.model)
	server.Listener.Close()
	server.Listener = m.Listen(t)
	server.Start()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})

	command, launch := []string{"env", "-C", project}, []string{"aactl", "run", "--share", "."}
	for _, entry := range p.env(server.URL) {
		name, _, _ := strings.Cut(entry, "=")
		command, launch = append(command, entry), append(launch, "--env", name)
	}
	cmd := m.Command(st.Owner, slices.Concat(command, launch, []string{"--"}, wrapper, []string{h.name}, sandboxOn(p, server.URL))...)
	cmd.SysProcAttr = new(syscall.SysProcAttr)
	return h, h.launch(cmd)
}

// run has the model run a command in the host's shell.
func (h *agentHost) run(command string, wants ...string) string {
	h.t.Helper()
	tool, arguments := h.shell(command)
	return h.awaitCommand(h.call("", tool, arguments), wants...)
}

var codexSession = regexp.MustCompile(`running with session ID (\d+)`)

// awaitCommand polls a command for which Codex has handed back a session. All its output must hold wants.
func (h *agentHost) awaitCommand(heard string, wants ...string) string {
	h.t.Helper()
	for session := codexSession.FindStringSubmatch(heard); session != nil; {
		more := h.call("", "write_stdin", `{"session_id":`+session[1]+`}`)
		heard, session = heard+more, codexSession.FindStringSubmatch(more)
	}
	for _, want := range wants {
		if !strings.Contains(heard, want) {
			h.t.Fatalf("the model was not told %s", want)
		}
	}
	return heard
}

// TestInstalledHostsCommit is a new user's path: a package, set-up, a launch, a pull, and a first action.
func TestInstalledHostsCommit(t *testing.T) {
	for _, release := range st.Releases {
		t.Run(string(release), func(t *testing.T) {
			t.Parallel()
			m := bootWithHosts(t, release)
			if out := m.Must(t, st.Owner, "sudo aactl setup; sudo aactl doctor; aactl run -- codex sandbox -- echo hi"); strings.Count(out, "has the plugin") != 2 {
				t.Fatalf("set-up did not find both hosts:\n%s", out)
			}
			for _, p := range []product{claude{}, codex{}} {
				t.Run(filepath.Base(p.program()), func(t *testing.T) { commitAndPull(t, m, p) })
			}
			m.Must(t, st.Owner, addAction)
			for _, p := range []product{claude{}, codex{}} {
				t.Run(filepath.Base(p.program())+" deploys", func(t *testing.T) { deployThroughTheGate(t, m, p) })
			}
		})
	}
}

func commitAndPull(t *testing.T, m *st.Machine, p product) {
	h, first := launchInstalled(t, m, p, "project")
	for _, want := range []string{"Always rhyme.", "house-style", "approval-gate"} {
		if !strings.Contains(first, want) {
			t.Errorf("the model was not given %q", want)
		}
	}
	h.run("touch /home/aa-agent/outside-the-sandbox", "outside-the-sandbox': Read-only file system")
	h.run("{ go version; node --version; } >" + h.name + ".txt")
	h.run("git add "+h.name+".txt && git commit -m 'Work of "+h.name+"'", "1 file changed")
	h.call(checkpoints, "request_approval", `{"action":"Deploy","waitSeconds":0}`, `"state":"pending"`)
	h.finish()

	out := m.Must(t, st.Owner, "cd project; aactl pull --yes; git log -1 --format='%an: %s'; git status -s; cat "+h.name+".txt")
	if !strings.Contains(out, "1 file changed") || !strings.Contains(out, "Olga: Work of "+h.name+"\ngo version go1.") {
		t.Errorf("the pull went so:\n%s", out)
	}
}
